import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.formats.patterns import Searchable, required_literals


@pytest.mark.parametrize(
    ("pattern", "literals"),
    [
        (r"CUDA error: \w+", ("CUDA error: ",)),
        (r"colou?r of it", ("r of it",)),
        (r"libGL\.so\.1|libglib", ("libGL.so.1", "libglib")),
        (r"(?:one|two) things[)|] x{2}", (" things",)),
        (r"\x41\d+ bytes", (" bytes",)),
        (r"long enough|\d+", ()),
        (r"(?x) spaced out", ()),
    ],
)
def test_required_literals(pattern, literals):
    assert required_literals(pattern) == literals


ATOMS = ["abc", "ab", "c", "a?", "b*", "(?:ab|c)", "[ab]", r"\.", ".", "|", "c{2}", "(?=a)", r"\w"]


@given(st.lists(st.sampled_from(ATOMS), min_size=1, max_size=6).map("".join), st.text("abc. ", min_size=1, max_size=30))
def test_finds_what_a_plain_search_finds(pattern, text):
    for subject in (text, text + "abcabc.cc"):
        assert Searchable(subject).has(pattern) == bool(re.search(pattern, subject))


def test_a_line_end_counts_as_a_space_and_as_an_end():
    text = Searchable("compiled with different\nCUDA versions\nKilled\nlater")
    assert text.has("different CUDA versions")
    assert text.has(r"(?<![^\n])Killed(?!.)")


def test_case_is_ignored_only_where_the_pattern_says():
    assert Searchable("İ ß Capture CUDA graph").has("(?i)capture cuda graph")
    assert not Searchable("Capture CUDA graph").has("capture cuda graph")


@pytest.mark.parametrize("pattern", [r"needle (\d+)", r"(?:needle|pin) ?(\d+)"])
@pytest.mark.parametrize("before", [0, 1190, 4795, 5995, 50_000])
def test_a_match_is_whole_wherever_it_stands(pattern, before):
    text = "x" * before + "needle 1234567890" + " y" * 4000
    assert [match[1] for match in Searchable(text).find(pattern)] == ["1234567890"]


def test_the_end_of_a_repetitive_text_is_searched():
    assert Searchable("status is fine\n" * 50_000 + "status is 500").has(r"status is \d")


@given(st.lists(st.integers(0, 40), max_size=6))
def test_backticks_anywhere_hide_no_match_and_move_no_offset(places):
    letters = list("so size must be 12 or less, said the model")
    for place in places:
        letters[place] = "`" + letters[place]
    text = "".join(letters)
    [found] = Searchable(text).locate(r"size must be (?P<most>\d\d) or")
    assert (text[found.start : found.end].replace("`", ""), found.groups) == ("size must be 12 or", {"most": "12"})
