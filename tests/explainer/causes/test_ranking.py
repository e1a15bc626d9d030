"""Signatures, known breaks, and the choice of what explains a log."""

import re

import pytest

from envcheck.knowledge.breaks import BREAKS
from envcheck.knowledge.signatures import SIGNATURES
from envcheck.knowledge.store import Matrices
from envcheck.model.errors import InputError
from envcheck.model.imports import ImportBreak, Imports
from tests.support.logs import cause, causes, explain, traceback
from tests.support.snapshots import MATRICES, SITE, alarms, dist, snapshot

ROWS = """
[[signature]]
id = "acme-licence"
kind = "fault"
area = "system"
patterns = ['licence server (?P<server>\\w+) is down']
unless = ['retrying']
variables = { ACME_OFFLINE = "1" }
flags = { dtype = "half" }
summary.en = "{server} is down"
advice.en = "Work offline."

[[signature]]
id = "acme-died"
kind = "symptom"
area = "system"
patterns = ['acme worker died']
context = ['acme-serve']
summary.en = "A worker died"
advice.en = "Look further up."

[[signature]]
id = "acme-plugin"
kind = "noise"
area = "binary"
patterns = ['optional acme plugin']
summary.en = "Harmless"
advice.en = "Ignore it."

[[signature]]
id = "acme-input"
kind = "application"
area = "packages"
patterns = ['acme input is empty']
summary.en = "The input is empty"
advice.en = "Give some."

[[break]]
id = "kit-gears"
user = "kit<2"
provider = "gears>=5"
when = "feature"
error = "ImportError: cannot import name 'Cog' from 'gears'"
fixes = ["kit>=2", "gears<5"]
source = "https://example.org/kit/1"
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix")
    (folder / "acme.toml").write_text(ROWS)
    return Matrices([str(folder)])


def outline(text, matrices=MATRICES, live=None):
    return [(found["id"], found["severity"], found["explains"]) for found in explain(text, live, matrices)["findings"]]


def test_a_row_gives_its_words_and_remedies(team):
    answer = explain("llm = LLM(model='m')\nOSError: licence server alpha is down", matrices=team)
    assert answer["findings"][0]["summary"] == "alpha is down"
    assert answer["plan"] == {"commands": ["export ACME_OFFLINE=1"], "manual": ['Launch with dtype="half"']}


DIED = "acme-serve\nRuntimeError: acme worker died"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("licence server alpha is down\nretrying", []),
        ("acme worker died", []),
        (DIED, [("acme-died", "warning", True)]),
        ("licence server alpha is down\n" + DIED, [("acme-licence", "error", True)]),
        ("acme input is empty\n" + DIED, [("acme-input", "note", True)]),
        ("optional acme plugin: libacme.so: cannot open shared object file", [("acme-plugin", "note", False)]),
        ("licence server alpha is down\n" * 40, [("acme-licence", "error", True)]),
    ],
)
def test_which_rows_speak(team, text, expected):
    assert outline(text, team) == expected


@pytest.mark.parametrize(("patterns", "words"), [("['(']", "not a valid regular expression"), ("['a*']", "empty text")])
def test_a_bad_row_is_refused(tmp_path, patterns, words):
    (tmp_path / "acme.toml").write_text(ROWS.replace("['acme worker died']", patterns))
    with pytest.raises(InputError, match=words):
        Matrices([str(tmp_path)])


def no_cog(user):
    error = f"ImportError: cannot import name 'Cog' from 'gears' ({SITE}/gears/__init__.py)"
    return traceback(f"{user}/__init__.py", error=error)


@pytest.mark.parametrize(
    ("text", "rule", "commands"),
    [
        (no_cog("kit"), "known-break", ["python -m pip install 'kit>=2'"]),
        (no_cog("other"), "log-known-break", ["python -m pip install 'gears<5'"]),
        ("gears==4.0.0\n" + no_cog("kit"), "log-api-mismatch", []),
    ],
)
def test_a_break_row_is_used_as_far_as_the_log_bears_it_out(team, text, rule, commands):
    found = cause(text, matrices=team)
    assert (found["id"], found["commands"]) == (rule, commands)


def test_shipped_signatures_are_found_in_their_examples():
    rows = [row for row in MATRICES.rows(SIGNATURES) if not row.context]
    for row in rows:
        found = explain(row.example)["findings"]
        if row.kind in ("fault", "symptom"):
            assert any(item["explains"] and item["severity"] != "note" for item in found), row.id
        else:
            assert row.id in [item["id"] for item in found] and not alarms({"findings": found}), row.id


def test_shipped_breaks_are_found_by_their_errors():
    # An error that any code can raise counts only after the names that its pattern wants in the traceback.
    leading = re.compile(r"(\w+)\[\\s\\S\]")
    logs = {row.id: "\n".join([*leading.findall(row.pattern), row.error]) for row in MATRICES.rows(BREAKS)}
    assert [name for name, log in logs.items() if not alarms(explain(log))] == []


@pytest.mark.parametrize(
    ("frames", "blamed"),
    [
        (("/srv/main.py", "pandas/core/strings.py:contains"), []),
        (("hydra/utils.py:get_class", "/srv/conf.py"), []),
        (("/srv/main.py", "textile/__init__.py", "textile/core.py"), ["textile"]),
    ],
)
def test_code_that_python_rejects_is_a_packages_fault_only_at_its_import(frames, blamed):
    log = traceback(*frames, error="re.error: global flags not at the start of the expression at position 1")
    assert cause(log)["packages"] == blamed


@pytest.mark.parametrize(
    ("frames", "is_blamed"),
    [
        (("starlette/templating.py:TemplateResponse", "jinja2/environment.py:_load_template"), True),
        (("starlette/templating.py:TemplateResponse", "jinja2/environment.py:render"), False),
        (("/srv/main.py", "jinja2/environment.py:_load_template"), False),
    ],
)
def test_starlette_is_blamed_only_where_it_took_a_context_for_a_templates_name(frames, is_blamed):
    found = alarms(explain(traceback(*frames, error="TypeError: unhashable type: 'dict'")))
    assert [item["packages"][0] for item in found] == (["starlette"] if is_blamed else [])


MISMATCH = "torch==2.1.2\ntorchvision==0.15.1\n"


def test_a_package_list_alone_gets_a_verdict():
    assert outline(MISMATCH) == [("torch-pairing", "error", False)]


def test_a_wrong_pairing_is_the_cause_only_of_its_own_error():
    found = cause(MISMATCH + "RuntimeError: operator torchvision::nms does not exist")
    assert (found["id"], found["commands"]) == ("torch-pairing", ["python -m pip install torchvision==0.16.2"])
    assert "torchvision::nms" in found["evidence"][0]
    assert outline(MISMATCH + "RuntimeError: CUDA out of memory.")[1:] == [("torch-pairing", "error", False)]


def test_an_applications_own_error_is_not_blamed_on_a_pasted_list(team):
    assert alarms(explain(MISMATCH + "ValueError: acme input is empty", matrices=team)) == []


def test_a_live_fault_replaces_the_generic_reading():
    live = snapshot(dist("kit", "3.0", "gears>=2"), dist("gears", "1.0"))
    assert outline(no_cog("kit"), live=live) == [("unmet-requirement", "error", True)]


def test_one_absent_module_is_not_taken_for_another():
    absent = ImportBreak("module", "jinja2", user="kit", root="kit", reach="package", chain=((f"{SITE}/kit/a.py", 3),))
    live = snapshot(dist("kit", "3.0"), imports=Imports((absent,)))
    answer = explain(traceback("kit/a.py", error="ModuleNotFoundError: No module named 'yaml'"), live)
    assert answer["plan"]["commands"] == ["/srv/venv/bin/python -m pip install pyyaml jinja2"]


def test_a_live_fault_elsewhere_is_only_also_seen():
    live = snapshot(dist("kit", "3.0", "springs>=2"), dist("gears", "1.0"), dist("springs", "1.0"))
    assert outline(no_cog("kit"), live=live) == [
        ("log-api-mismatch", "error", True),
        ("unmet-requirement", "warning", False),
    ]


@pytest.mark.parametrize(
    ("text", "severity", "words"),
    [
        (traceback("/srv/app/a.py:main", error="ZeroDivisionError: x"), "note", "the application's own code"),
        (
            traceback("/srv/app/a.py", "kit/a.py:run", error="ValueError: x"),
            "note",
            "raised in kit, was not recognised",
        ),
        (traceback("/srv/app/a.py", "kit/a.py", error="TypeError: x"), "warning", "while it is imported"),
        (traceback("/srv/app/a.py", error=""), "note", "no last line"),
    ],
)
def test_an_unknown_error_still_gets_an_answer(text, severity, words):
    [found] = causes(text)
    assert found["severity"] == severity and words in found["summary"]


def test_another_user_is_not_given_the_floor_that_the_rows_own_user_needs():
    error = f"ImportError: cannot import name 'get_metadata_patterns' from 'datasets.data_files' ({SITE}/datasets/a.py)"
    found = cause(traceback("other/__init__.py", error=error))
    assert "too new" in found["summary"] and found["commands"] == ["python -m pip install 'datasets<3.3'"]


def test_of_two_places_that_an_import_tried_only_the_later_is_asked_for():
    first = f"ImportError: cannot import name '_endpoint_from_view_func' from 'flask.helpers' ({SITE}/flask/helpers.py)"
    errors = (first, "ModuleNotFoundError: No module named 'flask.scaffold'")
    chain = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
    plan = explain(chain.join(traceback("kit/api.py", error=error) for error in errors))["plan"]
    assert plan == {"commands": ["python -m pip install 'flask>=2.0,<3.0' 'werkzeug<2.4'"], "manual": []}
