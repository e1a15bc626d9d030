import time

import pytest

from envcheck.formats.file_names import read_file_names
from envcheck.formats.library_names import LibraryNames, module_of
from envcheck.formats.python_outline import Outline

INIT = "kit/__init__.py"
LAZY = """
import sys, private
_import_structure = {"parts": ["Cog"]}
if TYPE_CHECKING:
    from .models import *
else:
    sys.modules[__name__] = _LazyModule(__name__, _import_structure)
"""


def release(files):
    return LibraryNames(files, lambda path: read_file_names(path, Outline(files[path])))


@pytest.mark.parametrize(
    ("files", "has", "lacks"),
    [
        ({INIT: "from .a import Cog as Gear\nimport os\ndel os"}, "Gear", "Cog os"),
        ({INIT: "try:\n    from a import b\nexcept ImportError:\n    c = None"}, "b c", "a"),
        ({INIT: "if TYPE_CHECKING:\n    from .a import Cog"}, "", "Cog"),
        ({INIT: "from .a import *", "kit/a.py": "Cog = _own = 1"}, "Cog a", "_own"),
        ({INIT: "from kit.a import *", "kit/a.py": "__all__ = ['_b']  # not 'c'\n_b = c = 1"}, "_b", "c"),
        ({INIT: "from .a import *\nb = 1", "kit/a.py": "from . import *\nc = 1"}, "b c", "d"),
        ({INIT: LAZY, "kit/models.py": "class Llama: pass"}, "Cog Llama", "private"),
        ({INIT: "__getattr__, __dir__, __all__ = attach(__name__, {'a': ['Cog']})"}, "Cog", "Gear"),
        ({INIT: "from ._C import *", "kit/_C.cpython-310.so": "", "kit/_C/__init__.pyi": "half: dtype"}, "half", "x"),
        ({INIT: "", "kit/space/a.py": ""}, "space", "a"),
    ],
)
def test_the_names_of_a_package(files, has, lacks):
    found = release(files)
    assert [name for name in f"{has} {lacks}".split() if found.has("kit", name)] == has.split()


@pytest.mark.parametrize(
    ("code", "is_open"),
    [
        ("a = 1", False),
        (LAZY, False),
        ("from elsewhere import *", True),
        ("globals().update(table)", True),
        ("def __getattr__(name): return 1", True),
    ],
)
def test_a_module_may_have_names_that_it_does_not_spell_out(code, is_open):
    assert release({INIT: code, "kit/models.py": ""}).contents("kit").is_open is is_open


OPTIONAL = """
try:
    if not (is_a_available() and is_b_available()):
        raise Missing()
except Missing:
    {}
else:
    from .parts import Cog, Gear
"""
TABLE = """
_import_structure = {{"parts": [{}]}}
if TYPE_CHECKING:
    {}
else:
    sys.modules[__name__] = _LazyModule(__name__, {})
"""
BOTH = "is_a_available+is_b_available"
COMPILED = {"kit/_C.abi3.so": ""}


def answer(files, name):
    """True or False where the files settle it, and otherwise the guards."""
    found = release({INIT: files} if isinstance(files, str) else files).contents("kit")
    return found.doubts.get(name, name in found.names or ("" if found.is_opaque else False))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("if is_a_available():\n    from .parts import Cog", "is_a_available"),
        ("if config.A_AVAILABLE and new:\n    Cog = 1", "A_AVAILABLE"),
        ("if not _A_AVAILABLE:\n    pass\nelse:\n    Cog = 1", "_A_AVAILABLE"),
        ("if is_a_available() or is_b_available():\n    Cog = 1", ""),
        ("if not is_a_available():\n    Cog = 1", ""),
        ("if sys.version_info < (3, 9):\n    class Cog: pass", ""),
        ("if is_a_available():\n    Cog = 1\nelse:\n    Cog = None", True),
        ("Cog = None\nif is_a_available():\n    Cog = 1", True),
        ("if is_a_available():\n    Cog = 1\nelse:\n    raise Missing", True),
        ("try:\n    from other.parts import Cog\nexcept ImportError:\n    pass", "other"),
        ("with suppress(ImportError):\n    from other import Cog", "other"),
        (OPTIONAL.format("pass"), BOTH),
        ("try:\n    import a\nexcept ImportError:\n    Cog = 'why'\n    raise", False),
        ("if __name__ == '__main__':\n    Cog = 1", False),
        ("if not TYPE_CHECKING:\n    Cog = 1\n    del Cog", False),
        ("Cog = 1\nif old:\n    del Cog", ""),
        ("table.update({Cog: 1 for Cog in parts})", False),
        ("for Cog in parts:\n    pass", ""),
        ("Cog: int", False),
        ("use(Cog := 1)", ""),
    ],
)
def test_a_name_is_sure_only_if_every_way_through_the_module_binds_it(code, expected):
    assert answer(code, "Cog") == expected


def test_a_dummy_stands_in_for_its_namesake_and_the_rest_are_in_doubt():
    files = {INIT: OPTIONAL.format("from .dummy_a import *"), "kit/dummy_a.py": "class Cog: pass\nclass Far: pass"}
    assert [answer(files, name) for name in ("Cog", "Gear", "Far")] == [True, BOTH, ""]
    assert not release(files).has("kit", "Far")


def test_a_lazy_table_is_held_against_its_copy_for_type_checkers():
    declared = "from .parts import Cog, Told\n    if is_a_available():\n        from .parts import Gear"
    code = TABLE.format("'Cog', 'Gear', 'Stale'", declared, "_import_structure")
    assert [answer(code, name) for name in ("Cog", "Gear", "Told", "Stale")] == [True, "is_a_available", "", ""]


def test_a_table_that_is_gathered_from_the_folder_has_what_type_checkers_are_not_told():
    files = {
        INIT: TABLE.format("", "pass", "define_import_structure(_file)"),
        "kit/a.py": "__all__ = ['Cog']\nGear = 1",
    }
    assert (answer(files, "Cog"), answer(files, "Gear")) == (True, False)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("__all__ = ['Cog']\n__all__ += pick(wraps)", [True, "", False]),
        ("__all__ = ['Cog']\ndef add(name):\n    __all__.append(name)", [True, "", False]),
        ("__all__ = ['Cog']\n__all__.extend(parts.__all__)", [True, True, False]),
        ("__all__ = [name for name in dir() if name[0] != '_']", [True, True, True]),
    ],
)
def test_a_star_takes_what_a_computed_all_can_be_seen_to_hold(lines, expected):
    files = {INIT: "from .a import *", "kit/a/__init__.py": f"from functools import wraps\nCog = Gear = 1\n{lines}"}
    files["kit/a/parts.py"] = "__all__ = ['Gear']"
    assert [answer(files, name) for name in ("Cog", "Gear", "wraps")] == expected


def test_a_name_that_is_only_in_all_is_in_doubt():
    assert answer({INIT: "from .a import *\n__all__ = ['Cog']", "kit/a.py": ""}, "Cog") == ""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"kit.abi3.so": ""}, ""),
        ({INIT: "from ._C import *", **COMPILED}, ""),
        ({INIT: "from ._C import *", **COMPILED, "kit/_C.pyi": ""}, False),
        ("from other import *", ""),
        ("import sys\nsys.modules['kit'] = other", ""),
        ("import sys\nsys.modules['former'] = other", False),
        ("for item in Kinds:\n    setattr(sys.modules[__name__], item.name, item)", ""),
        ("def __getattr__(name):\n    from other import parts\n    return getattr(parts, name)", ""),
        ("def __getattr__(name):\n    return find(name)", ""),
        ("__all__ = ['a']\n__getattr__ = migration(__name__)", ""),
        ("__all__ = ['a']\ndef __getattr__(name):\n    return find(name, __all__)", False),
        ("def __getattr__(name):\n    raise AttributeError(name)", False),
    ],
)
def test_a_name_that_is_not_shown_is_unknown_where_names_are_made_unseen(files, expected):
    assert answer(files, "Cog") == expected


def test_a_stub_does_not_vouch_for_its_imports_and_classes():
    stub = "from typing import Any\nclass Cog: ...\ndef turn(): ..."
    files = {INIT: "from ._C import *", **COMPILED, "kit/_C.pyi": stub}
    assert [answer(files, name) for name in ("Any", "Cog", "turn")] == [False, "", True]


def test_a_hook_serves_what_it_spells_out_under_its_own_conditions():
    code = "if TYPE_CHECKING:\n    from .a import Cog, Hint\nLAZY = ['Cog']\n"
    code += "def __getattr__(name):\n    if name == 'Gear' and is_a_available():\n        return 1"
    assert [answer(code, name) for name in ("Cog", "Hint", "Gear")] == [True, "", "is_a_available"]


def test_only_importable_paths_are_modules():
    paths = ("kit/a/__init__.py", "kit/_C.abi3.so", "kit.libs/libz-1.so", "../bin/run.py", "six.py")
    assert list(map(module_of, paths)) == ["kit.a", "kit._C", "", "", "six"]


def test_a_picture_in_a_string_is_read_at_once():
    start = time.process_time()
    assert answer(f"Cog = '{'A' * 100_000}'", "Cog") is True
    assert time.process_time() - start < 2
