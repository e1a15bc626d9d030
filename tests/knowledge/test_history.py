import datetime
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from envcheck.formats.versions import satisfies
from envcheck.knowledge.history import (
    LibraryHistory,
    Lifetime,
    history,
    history_of_module,
    libraries,
    lifetime,
    release_dates,
)
from tests.support.environments import Environment
from tools.refresh.history.libraries import LIBRARIES

FOLDER = Path(__file__).parents[2] / "matrices" / "history"
VERSIONS = [f"1.{minor}.0" for minor in range(8)]
KIT = LibraryHistory("kit", "\n=read\t" + "\t".join(VERSIONS) + "\n")


@pytest.mark.parametrize(
    ("module", "name", "last_with", "first_without"),
    [
        ("transformers.models.llama.modeling_llama", "LlamaFlashAttention2", "4.47.1", "4.48.0"),
        ("transformers", "EncoderDecoderCache", "4.43.0", "4.42.4"),
        ("transformers.deepspeed", "", "4.45.2", "4.46.1"),
        ("huggingface_hub", "cached_download", "0.25.2", "0.26.0"),
        ("numpy", "float", "1.23.0", "1.24.0"),
        ("numpy", "math", "1.26.0", "2.0.0"),
        ("torch", "get_default_device", "2.3.0+cu118", "2.2.0"),
        ("google.protobuf.internal", "builder", "3.20.0", "3.19.0"),
        ("vllm.lora.models", "", "0.12.0", "0.13.0"),
        ("pkg_resources", "", "81.0.0", "82.0.0"),
        ("numpy", "bool8", "1.26.0", "2.0.0"),
    ],
)
def test_well_known_changes(module, name, last_with, first_without):
    found = lifetime(module, name)
    assert (found.is_in(last_with), found.is_in(first_without)) == (True, False)


@pytest.mark.parametrize("version", ["0.1", "999", "", "main", "0.26.0.dev0"])
def test_a_release_that_was_not_seen_is_unknown(version):
    assert lifetime("huggingface_hub", "cached_download").is_in(version) is None


@pytest.mark.parametrize(("module", "name"), [("kit", "a"), ("google", "cloud"), ("numpy", "a|b"), ("../numpy", "")])
def test_what_is_not_recorded_is_unknown(module, name):
    assert lifetime(module, name) is None


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, 255), st.sampled_from(["", *VERSIONS]))
def test_the_nearest_range_leaves_the_failing_release_and_ends_at_one_that_has_the_name(releases, version):
    found = Lifetime(KIT, releases, 255)
    span = found.nearest(version)
    if releases in (0, 255) or found.is_in(version):
        assert span is None
    else:
        inside = [item for item in VERSIONS if satisfies(item, span.specifier)]
        assert version not in inside and found.is_in(inside[-1])
        assert version or all(map(found.is_in, inside))


@pytest.mark.parametrize(
    ("releases", "version", "specifier"),
    [
        ("11100001", "", "<1.3"),
        ("11101111", "", ">=1.4"),
        ("10011111", "", ">=1.3"),
        ("11000001", "1.2.0", "<1.2"),
        ("11000001", "1.5.0", ">=1.7"),
        ("11101111", "1.3.0", ">=1.4"),
    ],
)
def test_a_name_that_came_back_is_sought_on_the_likelier_side(releases, version, specifier):
    assert Lifetime(KIT, int(releases[::-1], 2), 255).nearest(version).specifier == specifier


def test_a_bound_leaves_out_the_withdrawn_start_of_a_series():
    found = Lifetime(LibraryHistory("kit", "\n=read\t1.0.0\t1.1.2\t1.1.3\n"), 0b001, 0b111)
    assert (found.nearest().specifier, found._replace(releases=0b011).nearest().specifier) == ("<1.1", "<1.1.3")


@pytest.mark.parametrize("package", LIBRARIES)
def test_every_tracked_library_is_shipped_with_its_dates(package):
    dates = release_dates(package)
    assert dates and list(dates) == sorted(dates, key=Version) and set(history(package).read) <= set(dates)
    assert all(datetime.date.fromisoformat(date).year > 2015 for date in dates.values())
    assert bool(libraries()[package]) is LIBRARIES[package].has_names


def test_a_folder_that_a_wheel_shipped_by_mistake_is_no_librarys():
    assert history_of_module("tests.test_a") is history_of_module("examples.train") is None
    assert history_of_module("llama_index.core.schema").package == "llama-index-core"
    assert history_of_module("llama_index.llms") is None


def test_the_histories_leave_room_in_the_pyz():
    assert sum(len(zlib.compress(path.read_bytes())) for path in FOLDER.iterdir()) < 1_800_000


def test_a_check_that_finds_nothing_does_not_open_them(tmp_path):
    code = f"""
import os, sys, envcheck
opened = []
sys.addaudithook(lambda event, values: event == "open" and opened.append(os.path.dirname(str(values[0]))))
envcheck.check(python={str(Environment(tmp_path).python)!r})
assert not any(folder.endswith("history") for folder in opened)
envcheck.knowledge.history.libraries()
assert opened[-1].endswith("history")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
