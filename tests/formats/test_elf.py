import os
import struct
import subprocess
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envcheck.formats.elf import DT_HASH, DT_VERNEED, Elf, ElfError, open_elf
from envcheck.formats.elf_symbols import Symbols, gnu_hash
from tests.support.binaries import library, needs_compiler
from tools.fuzz_elf import exercise

pytestmark = needs_compiler
STYLES = ("gnu", "sysv")
NAMES = [f"function_{number}" for number in range(50)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elf")
    base = library(folder / "libbase.so.1", versions={"BASE_1": ["first"], "BASE_2": ["second"]})
    source = (
        "void maybe(void) __attribute__((weak)); void (*volatile use)(void) = maybe;\n"
        'const char kernels[5] __attribute__((section(".nv_fatbin"))) = "sm_80";\n'
    )
    options = {"uses": ["second", "loose"], "links": [base], "runpath": "$ORIGIN/lib", "source": source}
    return {
        style: library(
            folder / style / "libtop.so", versions={"TOP_1": NAMES}, flags=[f"-Wl,--hash-style={style}"], **options
        )
        for style in STYLES
    }


def kind_of_error(content):
    try:
        exercise(content)
    except ElfError as error:
        return error.kind
    return None


def test_reads_what_the_linker_wrote(files):
    with open_elf(str(files["gnu"])) as elf:
        assert (elf.soname, elf.needed, elf.rpath, elf.runpath) == ("libtop.so", ("libbase.so.1",), None, "$ORIGIN/lib")
        assert list(elf.needed_versions.values()) == [("libbase.so.1", "BASE_2", False)]
        assert list(elf.defined_versions.values()) == ["TOP_1"]
        assert bytes(elf.section(".nv_fatbin")) == b"sm_80"
        assert elf.section(".nv_fat") is None


@pytest.mark.parametrize("style", STYLES)
def test_symbols_agree_with_nm(files, style):
    listing = subprocess.run(["nm", "-D", files[style]], capture_output=True, text=True, check=True).stdout
    listed = [(line[17], line[19:].partition("@")[0].encode()) for line in listing.splitlines()]
    symbols = Symbols(Elf(files[style].read_bytes()))
    assert {name for name, _ in symbols.undefined()} == {name for kind, name in listed if kind == "U"} != set()
    for kind, name in [*listed, ("U", b"function_50"), ("U", b"function_")]:
        assert symbols.defines(name, gnu_hash(name)) == (kind not in "Uw"), name
    hashed = gnu_hash(b"function_7")
    assert symbols.defines(b"function_7", hashed, "TOP_1")
    assert not symbols.defines(b"function_7", hashed, "TOP_2")


def test_a_file_that_defines_nothing_still_has_its_needs_read(tmp_path):
    path = library(tmp_path / "libquiet.so", uses=["wanted"], flags=["-fvisibility=hidden"])
    assert [name for name, _ in Symbols(Elf(path.read_bytes())).undefined()] == [b"wanted"]


@given(st.binary(max_size=300))
def test_the_hash_is_times_33_and_add(name):
    value = 5381
    for byte in name:
        value = (value * 33 + byte) % 2**32
    assert gnu_hash(name) == value


def test_a_file_cut_anywhere_is_truncated(files):
    content = files["gnu"].read_bytes()
    assert {kind_of_error(content[:size]) for size in range(0, len(content), 37)} == {"truncated"}


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"INPUT(libreal.so.1)\n" * 9, "not-elf"),
        (b"\xcf\xfa\xed\xfe" + bytes(200), "not-elf"),
        (b"\x7fELF\x01\x01" + bytes(12) + b"\x03\x00" + bytes(200), "foreign"),
    ],
)
def test_other_files_get_a_named_error(content, kind):
    assert kind_of_error(content) == kind


def test_a_pipe_a_folder_and_an_empty_file_are_errors_not_hangs(tmp_path):
    os.mkfifo(tmp_path / "pipe.so")
    (tmp_path / "empty.so").touch()
    for name, kind in (("pipe.so", "not-elf"), ("", "not-elf"), ("empty.so", "truncated")):
        with pytest.raises(ElfError, match=kind):
            open_elf(str(tmp_path / name))


def test_a_looped_hash_chain_ends(files):
    content = bytearray(files["sysv"].read_bytes())
    table = Elf(bytes(content)).table(DT_HASH)
    words = sum(struct.unpack_from("<II", content, table))
    struct.pack_into(f"<{words}I", content, table + 8, *[1] * words)
    assert kind_of_error(bytes(content)) == "malformed"


def test_a_version_list_with_no_end_ends(files):
    content = bytearray(files["gnu"].read_bytes())
    struct.pack_into("<I", content, Elf(bytes(content)).table(DT_VERNEED) + 12, 0xFFFFFFF0)
    assert kind_of_error(bytes(content)) == "malformed"


ABSURD = st.sampled_from([bytes(8), b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x01\x00\x00\x00"]) | st.binary(max_size=8)


@settings(max_examples=300)
@given(st.sampled_from(STYLES), st.lists(st.tuples(st.integers(0, 4000), ABSURD), min_size=1, max_size=6))
def test_damage_gives_a_named_error_in_bounded_memory(files, style, changes):
    content = bytearray(files[style].read_bytes())
    for word, replacement in changes:
        offset = word * 4 % (len(content) - 8)
        content[offset : offset + len(replacement)] = replacement
    tracemalloc.start()
    try:
        kind = kind_of_error(bytes(content))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert kind in (None, "not-elf", "truncated", "malformed", "foreign")
    assert peak < 4 << 20
