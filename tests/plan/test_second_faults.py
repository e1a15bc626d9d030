"""A move back also takes the cures of the faults that the one at hand may hide."""

import shlex

import pytest

from envcheck.checker import assess
from envcheck.explainer.log.reader import parse_log
from envcheck.model.finding import Finding
from envcheck.model.remedy import Require
from envcheck.model.text import say
from envcheck.plan.merge import make_plan
from envcheck.rules.facts import Facts
from tests.support.logs import traceback
from tests.support.snapshots import MATRICES, dist, snapshot

DISABLED = "Disabling PyTorch because PyTorch >= 2.6 is required but found 2.5.1\n"
OLD_IMPORT = "from transformers.models.llama.modeling_llama import LlamaModel, _make_causal_mask as mask"


def undefined(code):
    frames = f"app/a.py::{code}", "transformers/a.py::x = nn.Module"
    return traceback(*frames, error="NameError: name 'nn' is not defined")


def lacks(user, provider, name):
    return traceback(f"{user}/a.py", error=f"ImportError: cannot import name '{name}' from '{provider}'")


def words(plan):
    return [word for line in plan.commands for word in shlex.split(line)[4:]]


def asked(log, keep=()):
    return words(assess(parse_log(log, MATRICES), MATRICES, keep=keep).plan)


def test_the_release_has_the_names_that_the_traceback_was_importing():
    assert asked(DISABLED + undefined(OLD_IMPORT)) == ["transformers<4.38"]


def test_no_bound_is_added_whose_dependencies_have_no_wheel_for_this_python():
    log = DISABLED + undefined(OLD_IMPORT)
    assert asked(log.replace("python3.10", "python3.14")) == ["transformers<5.15"]


def test_an_import_whose_error_was_handled_sets_no_bound():
    handled = "\nDuring handling of the above exception, another exception occurred:\n\n"
    log = DISABLED + undefined(OLD_IMPORT) + handled + undefined("import transformers")
    assert asked(log) == ["transformers<5.15"]


@pytest.mark.parametrize(
    ("others", "wanted", "expected"),
    [((), "<3", "lib<2"), ((dist("new", "1.0", "lib>=2"),), "<3", "lib>=2,<3"), ((), ">=4,<5", "lib>=4,<5")],
)
def test_a_note_chooses_where_a_package_lands_that_goes_back_anyway(others, wanted, expected):
    alarm = Finding("error", ("lib",), say("fix.clash"), remedies=(Require("lib", wanted),))
    note = Finding("note", ("lib", "app"), say("fix.clash"), remedies=(Require("lib", "<2"),), id="broken-import")
    facts = Facts(snapshot(dist("lib", "3.0"), dist("app", "1.0"), *others), MATRICES)
    assert words(make_plan(facts, [alarm, note])) == [expected]
    assert not make_plan(facts, [note]).commands


def test_a_break_that_covers_the_releases_of_the_one_in_the_log_is_mended_too():
    log = lacks("flask", "jinja2", "escape")
    assert asked(log) == ["jinja2<3.1", "itsdangerous<2.1"]
    assert asked(log, keep=["itsdangerous"]) == ["jinja2<3.1"]
    assert asked(f"itsdangerous==2.0.1\n{log}") == ["jinja2<3.1"]


def test_a_break_of_other_releases_is_left_out():
    assert asked(lacks("flask", "werkzeug.urls", "url_quote")) == ["werkzeug<3"]


def test_a_break_that_came_later_than_the_one_in_the_log_is_mended_and_an_earlier_one_is_not():
    assert "starlette<1" in asked(lacks("gradio", "huggingface_hub", "HfFolder"))
    assert asked(lacks("dash", "jinja2", "Markup")) == ["jinja2<3.1", "werkzeug<2.1"]
    assert asked(lacks("dash", "huggingface_hub", "HfFolder")) == ["huggingface-hub<1"]


def test_the_model_stack_does_not_go_back_for_a_break_that_is_only_possible():
    assert asked(traceback("onnx/a.py", error="TypeError: Descriptors cannot be created directly.")) == ["protobuf<4"]


def test_a_floor_on_the_failing_package_is_taken_where_it_is_the_first_cure():
    assert "flask-login>=0.6.3" in asked(lacks("flask_login", "flask", "_request_ctx_stack"))


def test_a_companion_goes_back_to_the_same_day():
    assert asked(lacks("kit", "flask", "Markup")) == ["flask<2.3", "werkzeug<2.3"]


def test_from_a_log_too_a_move_back_takes_along_what_the_old_release_breaks_on():
    back = Finding("error", ("pandas",), say("fix.clash"), remedies=(Require("pandas", "<1.5"),))
    assert words(make_plan(Facts(parse_log("KeyError: 'x'", MATRICES), MATRICES), [back])) == ["pandas<1.5", "numpy<2"]
