import os
import subprocess
import sys
from pathlib import Path

import pytest

from envcheck.knowledge.history import LibraryHistory
from tests.support.environments import UV, make_wheel
from tests.support.index_server import serve_index
from tools.refresh.history.__main__ import history_lines
from tools.refresh.history.libraries import TrackedLibrary, releases_to_read
from tools.refresh.history.wheels import ListedRelease


class Releases:
    """In place of a `WheelCache`: each release's files, whose text is its own hash."""

    def __init__(self, releases, unread=()):
        self._releases = releases
        self._versions = sorted([*releases, *unread])

    def releases(self):
        return [ListedRelease(version, "2024-01-02", "", "", "") for version in self._versions]

    def fetched(self):
        return set(self._releases)

    def pythons(self):
        return {}

    def files(self, version):
        return self._releases[version]

    def source(self, digest):
        return digest


def history_of(*releases, unread=(), **library):
    """The releases are 1.0, 1.1 and so on. Each is its files, or the text of `kit/__init__.py`."""
    files = {f"1.{n}": {"kit/__init__.py": item} if isinstance(item, str) else item for n, item in enumerate(releases)}
    lines = history_lines(Releases(files, unread), TrackedLibrary("1", **library))
    return LibraryHistory("kit", "\n".join([*lines, ""]))


def ranges(found):
    return found and [span.specifier for span in found.spans]


def test_a_name_may_come_leave_and_come_again():
    found = history_of("", "a = 1", "a = 1", "", "def a(): pass")
    assert ranges(found.of_name("kit", "a")) == ["<1.3,>=1.1", ">=1.4"]
    assert found.of_name("kit", "b").releases == 0


def test_a_deep_module_keeps_only_what_changed():
    files = ({"kit/__init__.py": "", "kit/a/b.py": text} for text in ("stays = 1\ngoes = 2", "stays = 1"))
    found = history_of(*files)
    assert ranges(found.of_name("kit.a.b", "goes")) == ["<1.1"]
    assert found.of_name("kit.a.b", "stays") is found.of_name("kit.a.b", "never") is None


@pytest.mark.parametrize("code", ["NEW = OLD = 1", "if fast:\n    class OLD: pass"])
def test_a_deep_module_keeps_a_name_however_it_was_defined(code):
    found = history_of(*({"kit/__init__.py": "", "kit/a/b.py": text} for text in (code, "")))
    assert ranges(found.of_name("kit.a.b", "OLD")) == ["<1.1"]


@pytest.mark.parametrize(("source", "expected"), [("kit_core", ["<1.1"]), ("typing", None)])
def test_a_deep_module_keeps_what_it_took_from_a_companion(source, expected):
    found = history_of(*({"kit/__init__.py": "", "kit/a/b.py": text} for text in (f"from {source} import Url", "")))
    assert ranges(found.of_name("kit.a.b", "Url")) == expected


def test_a_larger_library_keeps_its_names_without_its_classes():
    found = history_of("class Cog:\n    def turn(self): pass\nold = 1", "class Cog: pass", has_members=False)
    assert (ranges(found.of_name("kit", "old")), found.has_class("Cog")) == (["<1.1"], False)


def test_a_name_is_followed_to_where_it_moved():
    before = {"kit/__init__.py": "", "kit/old.py": "class Cog: pass\nhelp = 1", "kit/other.py": "help = 2"}
    after = {**before, "kit/old.py": "", "kit/new.py": "class Cog: pass"}
    found = history_of(before, after)
    assert (found.of_name("kit.old", "Cog").moved_to, found.of_name("kit.old", "help").moved_to) == ("kit.new", "")


def test_a_name_that_was_only_passed_on_has_not_moved_to_its_namesake():
    before = {"kit/__init__.py": "from .sums import trapz", "kit/sums.py": "trapz = 1", "kit/stats.py": "trapz = 2"}
    found = history_of(before, {**before, "kit/__init__.py": "", "kit/sums.py": ""})
    assert (ranges(found.of_name("kit", "trapz")), found.of_name("kit", "trapz").moved_to) == (["<1.1"], "")


def test_a_module_is_followed_to_where_most_of_it_moved():
    code = "def one(): pass\ndef two(): pass"
    found = history_of({"kit/__init__.py": "", "kit/a.py": code}, {"kit/__init__.py": "", "kit/parts/a.py": code})
    assert (ranges(found.of_module("kit.a")), found.of_module("kit.a").moved_to) == (["<1.1"], "kit.parts.a")


@pytest.mark.parametrize("line", ["", "\n    __all__.append(name)"])
def test_a_name_stays_while_a_hook_still_serves_it(line):
    served = f"def __getattr__(name):\n    if name == 'old':\n        return 1{line}"
    assert ranges(history_of("old = 1", served, "").of_name("kit", "old")) == ["<1.2"]


@pytest.mark.parametrize(
    ("body", "lifetime"),
    [
        ("    found = getattr(new, name, None)\n    return found", [""]),
        ("    if name in KEPT:\n        return getattr(new, name)", ["<1.1"]),
    ],
)
def test_a_name_stays_while_a_hook_passes_every_name_on(body, lifetime):
    hook = f"def __getattr__(name):\n    from kit import new\n\n{body}"
    found = history_of("cog = 1", {"kit/__init__.py": hook, "kit/new.py": "cog = 1"})
    assert ranges(found.of_name("kit", "cog")) == lifetime


def test_a_name_that_a_hook_only_refuses_has_left():
    refused = "def __getattr__(name):\n    if name in {'old'}:\n        raise AttributeError(name)"
    assert ranges(history_of("old = 1", refused).of_name("kit", "old")) == ["<1.1"]


@pytest.mark.parametrize(
    ("check", "guard"),
    [
        ("def is_bnb_available():\n    import importlib\n\n    return find_spec('bits') is not None", "bits"),
        ("_bnb_available = _is_package_available('bits')\ndef is_bnb_available(): return _bnb_available", "bits"),
        ("def is_bnb_available():\n    return fast\ndef other():\n    return find_spec('bits')", "is_bnb_available"),
    ],
)
def test_a_name_behind_a_check_is_kept_with_the_module_that_it_needs(check, guard):
    codes = ("class Cog: pass", "if is_bnb_available():\n    class Cog: pass")
    found = history_of(*({"kit/__init__.py": check, "kit/a/b.py": code} for code in codes)).of_name("kit.a.b", "Cog")
    assert (found.is_in("1.0"), found.is_in("1.1"), found.guards("1.1"), ranges(found)) == (True, None, [guard], [""])


def test_a_name_is_unknown_once_its_module_is_compiled():
    found = history_of({"kit.py": "Cog = 1"}, {"kit.abi3.so": ""}, {"kit.py": ""}).of_name("kit", "Cog")
    assert [found.is_in(version) for version in ("1.0", "1.1", "1.2")] == [True, None, False]


@pytest.mark.parametrize(
    "patch",
    [
        "setattr(kit.parts, 'old', 1)",
        "sys.modules['kit.parts.old'] = stand_in",
        "MOVED = {'kit.parts:old': 'kit.a:new'}",
    ],
)
def test_a_name_that_another_file_may_put_back_is_unknown(patch):
    files = (("old = gone = 1", ""), ("", patch), ("", ""))
    found = history_of(*({"kit/__init__.py": top, "kit/parts.py": parts} for parts, top in files))
    assert [found.of_name("kit.parts", "old").is_in(version) for version in ("1.1", "1.2")] == [None, False]
    assert found.of_name("kit.parts", "gone").is_in("1.1") is False


def test_a_name_that_is_handed_to_a_registry_is_unknown_behind_a_star():
    codes = ("old = 1", "from a import keep\nkeep(__name__, {'old': 'new'})", "")
    found = history_of(*({"kit/__init__.py": "from .extern import *", "kit/extern.py": code} for code in codes))
    assert [found.of_name("kit", "old").is_in(version) for version in ("1.0", "1.1", "1.2")] == [True, None, False]


def test_a_hook_that_goes_by_all_serves_no_other_string():
    hook = "__all__ = ['a']\ndef __getattr__(name):\n    return find(name, __all__, among=['old'])"
    assert ranges(history_of("old = 1", hook).of_name("kit", "old")) == ["<1.1"]


def test_a_name_that_a_lazy_module_may_serve_by_its_ending_is_unknown():
    lazy = "import sys\nclass _LazyModule:\n    def __getattr__(self, name):\n        if name.endswith('Fast'): pass"
    found = history_of("CogFast = Gear = 1", {"kit/__init__.py": "", "kit/lazy.py": lazy})
    assert [found.of_name("kit", name).is_in("1.1") for name in ("CogFast", "Gear")] == [None, False]


def test_a_name_outlives_the_submodule_that_it_was():
    files = {"kit/__init__.py": "", "kit/a/b/__init__.py": "def solve(): pass"}
    assert history_of({**files, "kit/a/b/solve.py": ""}, files).of_name("kit.a.b", "solve").is_in("1.1")


def test_what_every_module_has_does_not_come_or_leave():
    assert history_of("def __dir__(): pass", "").of_name("kit", "__dir__") is None


def test_a_decorator_that_writes_all_decides_what_a_star_takes():
    registry = "def register(fn):\n    sys.modules[fn.__module__].__all__.append(fn.__name__)\n    return fn"
    models = ("class Net: pass\ndef small(): pass", "class Net: pass\n@register\ndef small(): pass")
    models += (f"__all__ = ['Net']\n{models[1]}",)
    shared = {"kit/__init__.py": "from .nets import *", "kit/registry.py": registry}
    found = history_of(*({**shared, "kit/nets.py": f"from .registry import register\n{text}"} for text in models))
    assert ranges(found.of_name("kit", "Net")) == ["<1.1", ">=1.2"]
    assert ranges(found.of_name("kit", "small")) == [""]


def test_a_method_that_moves_to_a_base_has_not_left():
    method = "    def run(self): pass\n"
    found = history_of(f"class A:\n{method}", f"class B:\n{method}class A(B): pass", "class B: pass\nclass A(B): pass")
    assert ranges(found.of_member("A", "run")) == ["<1.2"]


@pytest.mark.parametrize(
    "deprecated",
    [
        "def f(new, **kwargs): pass",
        "@renamed('old', 'new')\ndef f(new): pass",
        "def kind(g):\n    return lambda **kwargs: g(kwargs.pop('old'))\n@kind\ndef f(new): pass",
    ],
)
def test_a_keyword_stays_while_it_is_still_accepted(deprecated):
    found = history_of("def f(old): pass", deprecated, "def f(new): pass")
    assert (ranges(found.of_member("f", "(old")), ranges(found.of_member("f", "(new"))) == (["<1.2"], [">=1.1"])


def test_a_class_loses_its_methods_with_a_base():
    mixin = "class Mixin:\n    def run(self): pass\n"
    found = history_of(f"{mixin}class A(Mixin): pass", f"{mixin}class A: pass")
    assert ranges(found.of_member("A", "run")) == ["<1.1"]


def test_an_attribute_stays_while_the_class_may_have_any():
    code = "class A:\n    def __init__(self):\n        self.{} = shared"
    assert ranges(history_of(*map(code.format, ("size", "__dict__", "other"))).of_member("A", "size")) == ["<1.2"]


def test_a_loader_knows_the_keywords_that_it_takes_out_of_the_rest():
    found = history_of(*(f"def load(**kwargs):\n    kwargs.pop('{word}', 0)" for word in ("old", "new")))
    assert (ranges(found.of_member("load", "(old=")), ranges(found.of_member("load", "(new"))) == (["<1.1"], [">=1.1"])
    assert found.of_member("load", "(old") is None


def test_a_module_that_had_become_a_wrapper_is_followed():
    new = {"kit/__init__.py": "", "kit/parts/a.py": "class Cog: pass"}
    found = history_of({**new, "kit/a.py": "from .parts.a import Cog\nclass Cog(Cog): pass"}, new)
    assert found.of_module("kit.a").moved_to == "kit.parts.a"


def test_a_package_lists_even_the_modules_whose_names_are_not_recorded():
    found = history_of({"kit/__init__.py": "", "kit/_vendor/six.py": "", "kit/a.py": ""})
    assert found.of_name("kit", "_vendor").releases and found.of_submodule("kit", "never").releases == 0
    assert found.of_submodule("kit.a", "never") is found.of_submodule("kit._vendor.six", "moves") is None


def test_the_number_of_positional_arguments():
    codes = (
        "def f(a): pass",
        "def f(a, b): pass",
        "@deprecate_positional\ndef f(a, *, b): pass",
        "def f(a, *, b, **c): pass",
    )
    found = history_of(*codes)
    assert (ranges(found.of_member("f", "(2")), found.of_member("f", "(1")) == (["<1.3,>=1.1"], None)


def test_a_dataclass_takes_its_own_and_its_inherited_fields():
    code = "@dataclass\nclass Base:\n    {}: int = 1\n@dataclass\nclass Options(Base):\n    own: int = 2"
    assert ranges(history_of(code.format("old"), code.format("new")).of_member("Options", "(old")) == ["<1.1"]


@pytest.mark.parametrize(("is_loose", "expected"), [(False, "<1.1"), (True, "<1.0.1")])
def test_an_unread_patch_release_is_trusted_only_where_patches_are_small(is_loose, expected):
    found = history_of("a = 1", "", unread=["1.0.1"], has_loose_patches=is_loose).of_name("kit", "a")
    assert (ranges(found), found.is_in("1.0.1")) == ([expected], None)


def test_a_change_may_be_as_old_as_a_series_that_could_not_be_read():
    releases = Releases({"1.0": {"kit.py": "a = 1"}, "1.2": {"kit.py": ""}}, unread=["1.0.1", "1.1"])
    found = LibraryHistory("kit", "\n".join([*history_lines(releases, TrackedLibrary("1")), ""]))
    assert ranges(found.of_name("kit", "a")) == ["<1.1"]


def test_a_series_an_interval_and_the_newest_release_are_read():
    days = {"1.0": "01-01", "1.0.1": "01-09", "1.0.2": "03-01", "1.1": "03-02", "1.1.1": "03-03", "1.1.2": "03-04"}
    dates = {version: f"2024-{day}" for version, day in days.items()}
    assert list(releases_to_read(TrackedLibrary("1", 30), dates)) == ["1.0", "1.0.2", "1.1", "1.1.2"]


def test_where_patches_are_loose_the_last_of_a_series_is_read():
    dates = dict.fromkeys(["1.0", "1.0.1", "1.0.2", "1.1"], "2024-01-01")
    assert list(releases_to_read(TrackedLibrary("1", 30, has_loose_patches=True), dates)) == ["1.0", "1.0.2", "1.1"]


@pytest.mark.heavy
@pytest.mark.skipif(sys.version_info < (3, 9), reason="the refresh needs a pip that Python 3.8 does not have")
def test_a_refresh_through_real_pip_and_uv_fetches_each_wheel_once(tmp_path):
    wheels = tmp_path / "wheels"
    make_wheel(wheels, "peft", "0.1.0", {"peft/__init__.py": "old = 1"})
    make_wheel(wheels, "peft", "0.2.0", {"peft/__init__.py": "new = 1"}, tag="cp311-cp311-manylinux2014_x86_64")
    command = [sys.executable, "-m", "tools.refresh.history", "--folder", tmp_path, "--cache", tmp_path, "peft"]
    with serve_index(wheels) as server:
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
        variables.update(
            PATH=os.pathsep.join([os.path.dirname(UV), os.environ["PATH"]]),
            PIP_CONFIG_FILE=os.devnull,
            PIP_INDEX_URL=f"{server.address}/simple",
            UV_DEFAULT_INDEX=f"{server.address}/simple",
            UV_CACHE_DIR=str(tmp_path / "uv"),
        )
        for _ in range(2):
            server.requests.clear()
            done = subprocess.run(command, env=variables, cwd=Path(__file__).parents[2], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    assert not [path for path in server.requests if path.endswith(".whl")]
    found = LibraryHistory("peft", (tmp_path / "peft.txt").read_text())
    assert (ranges(found.of_name("peft", "old")), found.pythons_of(0b10)) == (["<0.2"], ["3.11"])
    assert (tmp_path / "_modules.txt").read_text().endswith("\npeft\tpeft\n")
