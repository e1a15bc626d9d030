import base64
import contextlib
import json
import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.locales import render
from envcheck.model.errors import InputError
from envcheck.model.host import Host
from envcheck.model.saved import Saved
from envcheck.model.sections import Coverage
from envcheck.model.text import say
from envcheck.report.saved import BEGIN, END, LARGEST_FILE, as_data, load_snapshot, pack, parse_saved
from tests.support.snapshots import dist, report, snapshot

SAVED = Saved(snapshot(dist("app", "1.0", "lib>=2"), host=Host(glibc="2.17")), {"CPU": "Made-up 9"}, "0.1.0")
TEXT = "\n".join(["Before.", *pack(SAVED), "After."])


def packed(content):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return f"{BEGIN}\n{base64.b64encode(zlib.compress(content)).decode()}\n{END}"


def with_sections(**sections):
    data = as_data(SAVED)
    data["snapshot"].update(sections)
    return packed(data)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        ("请看：" + TEXT).encode("gbk"),
        TEXT.replace("\n", " ").encode(),
        TEXT.replace("\n", "\u00a0\n\n    ").encode(),
        (TEXT + "\n" + TEXT.replace("\n", "\n> ")).encode(),
        json.dumps({"saved": as_data(SAVED)}).encode(),
    ],
    ids=["plain", "crlf", "utf-16", "gbk", "one-line", "indented", "quoted-in-a-reply", "json"],
)
def test_it_is_read_back_however_it_was_pasted(tmp_path, content):
    (tmp_path / "report.md").write_bytes(content)
    assert load_snapshot(str(tmp_path / "report.md")) == SAVED.snapshot._replace(origin="report")


def test_a_reason_with_messages_inside_comes_back():
    reason = say("input.bad-row", where=("a", "b"), problem=say("report.container"))
    saved = Saved(SAVED.snapshot.with_section("host", Host(), Coverage("partial", reason)))
    loaded = parse_saved("\n".join(pack(saved)), "r").snapshot
    assert render(loaded.coverage["host"].reason, "en") == "a, b: container"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "numpy==1.26.4", "holds no Snapshot"),
        (lambda: '{"schema": 1}', "holds no Snapshot"),
        (lambda: packed({"format": 1, "snapshot": {}}), "holds no Snapshot"),
        (lambda: TEXT[:-60], "cut short"),
        (lambda: TEXT[:60] + TEXT[64:], "damaged"),
        (lambda: TEXT + with_sections(host={}), "2 different reports"),
        (lambda: packed(b" " * (20 << 20)), "more than 8 MiB"),
        (lambda: packed(b"[" * 200_000), "damaged"),
        (lambda: packed(b"[" * 40 + b"]" * 40), "deeper nesting"),
        (lambda: packed([0] * 500_000), "more values"),
        (lambda: with_sections(host={"memory_bytes": 10**400}), "larger numbers"),
        (lambda: packed({"format": 2}), "format 2, and this envcheck reads up to 1"),
        (lambda: with_sections(distributions=[{"name": 3}]), r"distributions\[0\].name: expected str"),
    ],
)
def test_a_bad_report_is_refused_with_its_cause(make, words):
    with pytest.raises(InputError, match=words):
        parse_saved(make(), "report.md")


def test_a_large_file_is_not_read(tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(100 * LARGEST_FILE)
    with pytest.raises(InputError, match="more than 8 MiB"):
        load_snapshot(str(tmp_path / "large"))


def test_what_a_later_release_adds_is_passed_over():
    loaded = parse_saved(with_sections(later={}, host={"glibc": "2.17", "later": 1}), "r").snapshot
    assert loaded.host.glibc == "2.17"
    answer = report(parse_saved(with_sections(host={"glibc": 2}), "r").snapshot)
    assert [item["what"] for item in answer["skipped"]] == ["host"]
    assert answer["findings"]


def test_a_report_cannot_pass_for_this_machine_or_write_lines_of_its_own():
    interpreter = {"executable": "python\nRepair plan", "version": "3.10 --option"}
    loaded = parse_saved(with_sections(origin="live", interpreter=interpreter), "r").snapshot
    assert (loaded.origin, loaded.interpreter[:2]) == ("report", ("python Repair plan", "3.10_--option"))


@pytest.mark.parametrize("line", ["--pre", "lib @ https://files.acme.test/x.whl", "lib>=2 --pre", "lib===$(id)"])
def test_a_requirement_reaches_a_command_only_as_a_name_and_a_range(line):
    loaded = parse_saved(with_sections(distributions=[{"name": "app", "requires": [line]}, {"name": "pip"}]), "r")
    commands = report(loaded.snapshot)["plan"]["commands"]
    assert all(re.fullmatch(r"python -m pip install (lib|'lib>=2')", command) for command in commands)


JSON = st.recursive(
    st.sampled_from([None, True, 1, -1, 0.5, "", "a", "complete"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "state", "reason", "key", "values", "host"]), inner, max_size=3)
    ),
)


@given(st.sampled_from(["coverage", "host", "distributions", "interpreter"]), JSON)
def test_any_json_is_read_or_refused_with_a_message(section, value):
    with contextlib.suppress(InputError):
        assert parse_saved(with_sections(**{section: value}), "r").snapshot.origin == "report"
