import csv
import io
import shutil
import subprocess

import importlib_metadata
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.markers import Marker
from packaging.requirements import Requirement

from envcheck.formats.metadata import parse_headers, parse_record
from envcheck.formats.metadata_folder import MetadataFolder
from envcheck.formats.requirements import parse_requirement
from envcheck.formats.shell import quote
from envcheck.formats.versions import normalise_name, parse_specifier


def test_the_test_environment_reads_as_the_reference_libraries_read_it():
    compared = 0
    for distribution in importlib_metadata.distributions():
        headers = parse_headers((distribution.read_text("METADATA") or distribution.read_text("PKG-INFO")).encode())
        assert headers["version"] == [distribution.version]
        assert headers.get("requires-dist") == distribution.metadata.get_all("Requires-Dist")
        for line in headers.get("requires-dist", ()):
            ours, theirs = parse_requirement(line), Requirement(line)
            assert (ours.name, set(parse_specifier(ours.specifier))) == (
                normalise_name(theirs.name),
                set(theirs.specifier),
            )
            assert bool(ours.marker) == bool(theirs.marker)
            compared += 1
    assert compared > 50


class Described(importlib_metadata.PathDistribution):
    def read_text(self, filename):
        return self._path


USED = ["Name", "Version", "Requires-Python", "Requires-Dist", "requires-dist", "Tag"]
words = st.sampled_from(["torch", ">=2.1,", "<3", ";", "Version: 9", "extra == 'a'", "é"])
values = st.lists(
    st.builds(str.__add__, st.sampled_from(["", " ", "\n ", "\n\t", "\n        \n  "]), words), min_size=1
)
header_lines = st.builds("{}:{}".format, st.sampled_from([*USED, "License", "X-Name"]), values.map("".join))


@given(st.lists(header_lines, min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_folded_headers_read_as_importlib_metadata_reads_them(lines, line_end):
    text = "\n".join([*lines, "", "Name: in the description", ""]).replace("\n", line_end)
    theirs = Described(text).metadata
    expected = {name.lower(): [" ".join(v.split()) for v in theirs.get_all(name)] for name in USED if name in theirs}
    assert parse_headers(text.encode()) == expected


@given(
    st.sampled_from(["torch", "Flash_Attn", "zope.interface"]),
    st.sampled_from(["", "[a]", " [ A_b , c ]", "[]"]),
    st.sampled_from(
        ["", ">=1", " (>= 1.0, <2)", "~=1.4 ,!=1.5.*", "==2.1+cu118", " @ file:///a;b.whl ", "@git+file:///a@v1 "]
    ),
    st.sampled_from(["", ";extra=='a'", ' ; os.name == "a;b" or (python_version < "3.9")']),
)
def test_a_requirement_is_split_as_packaging_splits_it(name, extras, specifier, marker):
    line = name + extras + specifier + marker
    ours, theirs = parse_requirement(line), Requirement(line)
    assert (ours.name, set(ours.extras)) == (normalise_name(theirs.name), set(map(normalise_name, theirs.extras)))
    assert set(parse_specifier(ours.specifier)) == set(theirs.specifier)
    assert str(ours.marker and Marker(ours.marker)) == str(theirs.marker or "")


def test_headers_end_where_the_description_begins():
    assert parse_headers(b"\xef\xbb\xbfName: a\r\nVersion: 1 \r\n\r\nVersion: 2\r\n") == {
        "name": ["a"],
        "version": ["1"],
    }


paths = st.text(st.characters(blacklist_categories=("Cc", "Cs", "Zl", "Zp")), min_size=1)


@given(st.lists(st.tuples(paths, st.just("sha256=x"), st.integers(0, 2**40))))
def test_record_reads_what_the_csv_module_writes(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    assert parse_record(text.getvalue()) == rows


@given(st.binary())
def test_garbage_gives_data_of_the_right_shape(content):
    text = content.decode("utf-8", "replace")
    assert set(parse_headers(content)) <= {"name", "version", "requires-python", "requires-dist", "tag"}
    assert all(entry.path for entry in parse_record(text))
    damaged = MetadataFolder(lambda name: content)
    assert all(item is None or item.name for item in map(parse_requirement, damaged.egg_requirements()))
    assert (damaged.console_scripts(), damaged.direct_source()) == ({}, ("", False))


def folder(files):
    return MetadataFolder(lambda name: files.get(name, "").encode())


def test_egg_sections_become_markers():
    egg = folder({"PKG-INFO": "Name: x", "requires.txt": 'a>=1\n\n[:python_version<"3.8"]\nb\n[web]\nc\n'})
    assert egg.egg_requirements() == ["a>=1", 'b; python_version<"3.8"', 'c; extra == "web"']


@pytest.mark.parametrize(
    ("text", "scripts"),
    [
        ("[console_scripts]\r\n# note\r\nTool = a.b:main [cli]\r\n[other]\r\nx = y:z\r\n", {"Tool": "a.b:main"}),
        ("[console_scripts]\ncut sho", {}),
    ],
)
def test_console_scripts(text, scripts):
    assert folder({"entry_points.txt": text}).console_scripts() == scripts


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ('{"url": "file:///src/my%20app", "dir_info": {"editable": true}}', ("/src/my app", True)),
        ('{"url": "https://me:secret@example.org/a.whl?token=1"}', ("https://example.org/a.whl", False)),
        ('{"url": 1}', ("", False)),
    ],
)
def test_direct_source(text, source):
    assert folder({"direct_url.json": text}).direct_source() == source


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@given(st.text(st.characters(blacklist_categories=("Cs",), blacklist_characters="\0")))
def test_bash_reads_a_quoted_word_back_unchanged(word):
    assert quote(word).isprintable()
    assert (
        subprocess.run(["bash", "-c", f"printf %s {quote(word)}".encode()], capture_output=True).stdout == word.encode()
    )
