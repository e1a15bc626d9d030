"""Each case is a provider and a user. Python itself says whether the user's import fails, and the linker must agree."""

import json
import re
import sys

import pytest

from envcheck.checker import Request, take_snapshot
from envcheck.knowledge.store import Matrices
from tests.support.environments import Environment, place_distribution

MATRICES = Matrices()
HAS_OLD = "def old(): pass\n"
CLIENT = "class Client:\n    def __init__(self, proxy=None): pass\ndef get(url, *, timeout=None): pass\n"
REFUSING = """
REMOVED = {"gone": "use new"}
def __getattr__(name):
    if name in REMOVED:
        raise AttributeError(REMOVED[name])
    raise AttributeError(name)
"""
MIGRATING = """
import sys
MOVED = {"lib:moved"}
def migration(module):
    def wrapper(name):
        path = f"{module}:{name}"
        if path in MOVED:
            return 1
        names = sys.modules[module].__dict__
        if name in names:
            return names[name]
        raise AttributeError(path)
    return wrapper
__getattr__ = migration(__name__)
"""
LAZY = """
import importlib, sys, types
from typing import TYPE_CHECKING
class _LazyModule(types.ModuleType):
    def __init__(self, name, table):
        super().__init__(name)
        self.__path__, self.table = __path__, table
    def __getattr__(self, name):
        if name not in self.table:
            raise AttributeError(name)
        return getattr(importlib.import_module("." + self.table[name], self.__name__), name)
if TYPE_CHECKING:
    from .fine import Fine
    from .broken import Broken
else:
    sys.modules[__name__] = _LazyModule(__name__, {"Fine": "fine", "Broken": "broken"})
"""
LAZY_FILES = {"__init__": LAZY, "fine": "class Fine: pass", "broken": "from textwrap import gone\nclass Broken: pass"}
BUNDLING = {
    "__init__": "import os, sys\nsys.path.append(os.path.join(os.path.dirname(__file__), 'bundled'))",
    "bundled/lib_own": "",
}
HOOK = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, path, target=None):
        return importlib.util.spec_from_loader(name, self) if name == __name__ + "." + "virt" + "ual" else None
    def create_module(self, spec): pass
    def exec_module(self, module): pass
sys.meta_path.append(Finder())
"""

# The provider's `__init__` or its modules, the user's `__init__`, and what is absent.
BROKEN = {
    "name": (HAS_OLD, "from lib import old, gone", "lib.gone"),
    "submodule": (HAS_OLD, "import lib.gone", "lib.gone"),
    "module": ("", "import lib_gone", "lib_gone"),
    "attribute": ("", "import lib as short\nx = [short.gone]", "lib.gone"),
    "base": ("", "import lib\nclass A(lib.gone): pass", "lib.gone"),
    "decorator": ("", "import lib\n@lib.gone\ndef f(): pass", "lib.gone"),
    "default": ("", "import lib\nclass A:\n    def f(\n        self,\n        a=lib.gone,\n    ): pass", "lib.gone"),
    "annotation": ("", "import lib\ndef f(a: lib.gone): pass", "lib.gone"),
    "class body": ("", "import lib\nclass A:\n    kind = lib.gone", "lib.gone"),
    "attribute of a submodule": ({"__init__": "", "sub": ""}, "from lib import sub\nsub.gone", "lib.sub.gone"),
    "outside __all__": (
        {"__init__": "from .a import *", "a": "__all__ = ['b']\nb = gone = 1"},
        "from lib import b, gone",
        "lib.gone",
    ),
    "only in a docstring": ('"""\ngone = 1\n"""', "from lib import gone\nimport lib.gone", "lib.gone"),
    "raising table": (REFUSING, "import lib\nlib.gone", "lib.gone"),
    "made __getattr__": (MIGRATING, "from lib import moved, gone", "lib.gone"),
    "lazy table": (LAZY_FILES, "from lib import Fine, gone", "lib.gone"),
    "behind a lazy name": (LAZY_FILES, "from lib import Broken", "textwrap.gone"),
    "standard name": ("", "import textwrap\nclass A(textwrap.Gone): pass", "textwrap.Gone"),
    "true version test": ("", "import sys\nif sys.version_info >= (3, 6):\n    from lib import gone", "lib.gone"),
    "provider's version": (
        "__version__ = '2.0'",
        "import lib\nif int(lib.__version__.split('.')[0]) > 1:\n    from lib import gone",
        "lib.gone",
    ),
    "fallback": ("", "try:\n    from lib import a\nexcept ImportError:\n    from lib import gone", "lib.gone"),
    "other handler": ("", "import lib\ntry:\n    import lib_x_\nexcept KeyError:\n    pass", "lib_x_"),
    "raised again": ("", "try:\n    from lib import gone\nexcept ImportError:\n    raise ImportError('x')", "lib.gone"),
    "called function": ("", "def load():\n    from lib import gone\nload()", "lib.gone"),
    "import_module": ("", "import importlib\nimportlib.import_module('lib.gone')", "lib.gone"),
    "__import__": ("", "__import__('lib_gone')", "lib_gone"),
    "behind a bundled module": (
        {**BUNDLING, "part": "try:\n    import lib_own\n    import lib_gone\nexcept ImportError:\n    raise"},
        "import lib.part",
        "lib_gone",
    ),
    "unset variable": ("", "import os\nif not os.getenv('lib_OFF'):\n    from lib import gone", "lib.gone"),
    "marked class": (
        "def public(c):\n    return c\n@public\n" + CLIENT,
        "import lib\nlib.Client(proxies=None)",
        "lib.Client.proxies",
    ),
    "async default": ("", "import lib\nasync def f(a=lib.gone): pass", "lib.gone"),
    "two on a line": ("", "import os; from lib import gone", "lib.gone"),
    "in a class's table": (
        "",
        "import lib\nclass A:\n    kinds = {\n        1: 2,  # one\n        2: lib.gone,\n    }",
        "lib.gone",
    ),
    "inner class": ("", "import lib\nclass A:\n    class Meta:\n        kind = lib.gone", "lib.gone"),
    "in a subscript": ("", "import lib\nx = {1:lib.gone}", "lib.gone"),
    "in a union": ("", "import lib\nx = int|lib.gone", "lib.gone"),
    "in an assertion": ("", "import lib\nassert lib.gone", "lib.gone"),
    "in an unknown loop's source": ("", "import lib, os\nx = [a for a in lib.gone]", "lib.gone"),
    "in a handler's kind": ("", "import lib, os\nx = os.getpid() and 1\ny = (lib.gone, ValueError)", "lib.gone"),
    "import in a class": ("", "class A:\n    from lib import gone", "lib.gone"),
    "through a star": ("", "from lib import *\nimport lib\nlib.gone()", "lib.gone"),
    "through the package's own re-export": (
        {"__init__": ""},
        {"__init__": "from .compat import lib\nx = lib.gone", "compat": "import lib"},
        "lib.gone",
    ),
    "function of another module": (
        "",
        {"__init__": "from .setup import load\nload()", "setup": "def load():\n    from lib import gone"},
        "lib.gone",
    ),
    "version": ("", "import lib\nnew = lib.__version_info__ > (3,)", "lib.__version_info__"),
    "__getattr__ that looks in globals": (
        "def __getattr__(n):\n try:\n  return globals()[n]\n except KeyError:\n  raise AttributeError(n)",
        "from lib import gone",
        "lib.gone",
    ),
    "reader of locals": ("for v in list(locals().values()): pass", "from lib import gone", "lib.gone"),
    "past a handler": (REFUSING, "try:\n    import lib\n    lib.gone\nexcept ImportError:\n    pass", "lib.gone"),
    "keyword": (CLIENT, "from lib import get\nget('a', retries=1)", "lib.get.retries"),
    "beside a reader of sys.modules": (
        "import sys\nSEEN = ['lib_gone' in sys.modules, sys.modules.get('lib_gone'), sys.modules['sys']]",
        "import lib, lib_gone",
        "lib_gone",
    ),
    "constructor": (CLIENT, "import lib\nclient = lib.Client(proxies=None)", "lib.Client.proxies"),
}
SOUND = {
    "star": ({"__init__": "from .a import *", "a": HAS_OLD}, "from lib import old"),
    "name outside ASCII": ('"""🤗"""\n名字 = 1', "from lib import 名字"),
    "caught": ("", "try:\n    from lib import gone\nexcept (ImportError, OSError):\n    gone = None"),
    "suppressed": ("", "import contextlib\nwith contextlib.suppress(ImportError):\n    from lib import gone"),
    "needless fallback": (HAS_OLD, "try:\n    from lib import old\nexcept ImportError:\n    from lib import gone"),
    "type checking": ("", "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from lib import gone"),
    "false version test": ("", "import sys\nif sys.version_info < (3,):\n    from lib import gone"),
    "other platform": ("", "import sys\nif sys.platform == 'win32':\n    import lib_gone"),
    "unknown test": ("", "import random\nif random.random() > 2:\n    from lib import gone"),
    "hasattr": ("", "import lib\nx = lib.gone if hasattr(lib, 'gone') else None"),
    "main": ("", "import lib\nif __name__ == '__main__':\n    lib.gone"),
    "function body": ("", "import lib\ndef f():\n    return lib.gone\ng = lambda: lib.gone"),
    "deferred annotation": ("", "from __future__ import annotations\nimport lib\ndef f(a: lib.gone): pass"),
    "rebound alias": ("", "import lib\nimport json as lib\nlib.dumps"),
    "in a string": ("", "import lib\nx = 'use lib.gone'\n# lib.gone"),
    "globals": ("globals().update({'ma' + 'de': 1})", "from lib import made"),
    "setattr": ("import sys\nsetattr(sys.modules[__name__], 'ma' + 'de', 1)", "from lib import made"),
    "helper": (
        {
            "__init__": "from .a import fill\nfill(__name__)",
            "a": "import sys\ndef fill(n): vars(sys.modules[n])['x'] = 1",
        },
        "from lib import x",
    ),
    "global statement": ("def f():\n    global late\n    late = 1\nf()", "from lib import late"),
    "forwarding __getattr__": (
        "import json\ndef __getattr__(name):\n    return getattr(json, name)",
        "from lib import dumps",
    ),
    "patched by the user": ("", "import lib\nlib.gone = 1\nfrom lib import gone"),
    "patched in a loop": (
        "",
        "import lib\nfor n in 'ab'.split('x'):\n    setattr(lib, n * 2, 1)\nfrom lib import abab",
    ),
    "registered module": ("", "import sys, json\nsys.modules['lib.gone'] = json\nfrom lib.gone import dumps"),
    "registered through an alias": (
        "",
        "import sys, json\nall_ = sys.modules\nall_['lib_made'] = json\nimport lib_made",
    ),
    "registered over several lines": ("", "import sys, json\nsys.modules[\n    'lib_made'\n] = json\nimport lib_made"),
    "import hook": (HOOK, "import lib.virtual"),
    "unused lazy name": (LAZY_FILES, "from lib import Fine"),
    "any keyword": ("def get(**options): pass", "from lib import get\nget(retries=1)"),
    "wrapped callee": (
        "def drop(f):\n    return lambda old=None, **k: f(**k)\n@drop\ndef get(new=None): pass",
        "from lib import get\nget(old=1)",
    ),
    "bundled module": (BUNDLING, "import lib, lib_own"),
    "variable that it sets": (
        "import os\nif os.getenv('lib_KIND', 'a') == 'a':\n    import lib_gone",
        "import os\nos.environ.setdefault('lib_KIND', 'b')\nimport lib",
    ),
    "rewriting class decorator": (
        "def drop(c):\n    c.__init__ = lambda *a, **k: None\n    return c\n@drop\n" + CLIENT,
        "import lib\nlib.Client(proxies=1)",
    ),
    "callee replaced at home": (CLIENT + "Client.__init__ = lambda *a, **k: None", "import lib\nlib.Client(proxies=1)"),
    "method replaced by the constructor": (
        "class A:\n    def __init__(self):\n        self.get = dict\n    def get(self): pass",
        "import lib\na = lib.A()\nb = a.get(x=1)\nlib.A().get(x=1)",
    ),
    "alias made by a call": (
        "import sys\ndef install():\n    sys.modules['lib_other'] = sys.modules[__name__]",
        "import lib\nlib.install()\nimport lib_other",
    ),
    "flag cleared by another module": (
        "",
        {
            "__init__": "from . import config\nconfig.NEW = False\nfrom . import use",
            "config": "NEW = True",
            "use": "from . import config\nif config.NEW:\n    from lib import gone",
        },
    ),
    "tuple of errors": ("", "Errors = (ImportError,)\ntry:\n    from lib import gone\nexcept Errors:\n    pass"),
    "ends before it": ("", "def f():\n    for _ in range(3):\n        return\n    from lib import gone\nf()"),
    "frozen module": ("", "from _frozen_importlib_external import _NamespacePath\nimport _frozen_importlib"),
    "made by multiprocessing": ("", "import multiprocessing, __mp_main__"),
    "replaced under its own name": ("import json, sys\nsys.modules['lib'] = json", "from lib import dumps"),
    "replaced by its spec": ("import json, sys\nsys.modules[__spec__.name] = json", "from lib import dumps"),
    "lazy generator": ("", "import lib\nx = (lib.gone for _ in [1])"),
    "shadowed in a class": ("", "import lib, json\nclass A:\n    lib = json\n    x = lib.dumps"),
    "shadowed by a star": (
        {"__init__": "", "other": "import json as lib"},
        "import lib\nfrom lib.other import *\nlib.dumps",
    ),
    "locals": ("for n in 'ab':\n    locals()[n * 2] = 1", "from lib import aa"),
    "exec": ("exec('ma' + 'de = 1')", "from lib import made"),
    "unpacked": (
        "(a,\n b), *c = (1, 2), 3\nwith open(__file__) as d: pass\nfor e in [1]: pass",
        "from lib import b, c, d, e",
    ),
    "chained": ("a = \\\n    b = 1\nc = d = 2\nif (e := 1): pass", "from lib import b, d, e"),
    "filled by a submodule": (
        {"__init__": "from . import a", "a": "import sys\nsys.modules[__package__].made = 1"},
        "from lib import made",
    ),
    "folder of stubs": (
        {"__init__": "import sys, json\nsub = sys.modules[__name__ + '.sub'] = json", "sub/stubs": ""},
        "from lib.sub import dumps",
    ),
    "exported by a decorator": (
        {
            "__init__": "from .a import *",
            "a": "from .b import export\n__all__ = []\n@export\ndef made(): pass",
            "b": "import sys\ndef export(f):\n    sys.modules[f.__module__].__all__.append(f.__name__)",
        },
        "from lib import made",
    ),
    "type checking or a true test": (
        "",
        "import typing\nnew = True\nif typing.TYPE_CHECKING or new:\n pass\nelse:\n import lib_x",
    ),
    "table of old names": (
        {
            "__init__": "from . import a, b",
            "a": "",
            "b": "import sys\nfor m, n in [('a', 'old')]:\n    setattr(sys.modules[f'lib.{m}'], n, 1)",
        },
        "from lib.a import old",
    ),
    "replaced callee": (CLIENT, "import lib\nlib.Client.__init__ = lambda *a, **k: None\nlib.Client(proxies=1)"),
}
if sys.version_info >= (3, 14):
    SOUND["annotation"] = BROKEN.pop("annotation")[:2]
if sys.version_info >= (3, 15):
    SOUND["lazy import"] = ("", "lazy from lib import gone")
    SOUND["listed as lazy"] = ("", "__lazy_modules__ = ['lib']\nfrom lib import gone")
CASES = {**BROKEN, **SOUND}
TRY_ALL = """
import json, sys
failed = []
for name in sys.argv[1:]:
    try:
        __import__(name)
    except (ImportError, AttributeError, TypeError):
        failed.append(name)
print(json.dumps(failed))
"""


def numbered(text, case):
    return re.sub(r"\blib(?![a-z])", f"lib{list(CASES).index(case)}", text)


def files_of(package, source, case):
    modules = source if isinstance(source, dict) else {"__init__": source}
    return {f"{package}/{numbered(stem, case)}.py": numbered(text, case) for stem, text in modules.items()}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """By case: whether Python's import fails, and the breaks that the linker found."""
    env = Environment(tmp_path_factory.mktemp("linked"))
    users = {case: f"user{number}" for number, case in enumerate(CASES)}
    for case, (provider, user, *_) in CASES.items():
        name = numbered("lib", case)
        place_distribution(env, name, files_of(name, provider, case))
        place_distribution(env, users[case], files_of(users[case], user, case), requires=[name])
    failed = json.loads(env.run(env.python, "-c", TRY_ALL, *users.values()).stdout)
    breaks = take_snapshot(Request(str(env.python)), MATRICES, env.variables, ["imports"]).imports.breaks
    return {case: (user in failed, [item for item in breaks if item.root == user]) for case, user in users.items()}


@pytest.mark.parametrize("case", BROKEN)
def test_what_fails_is_found(outcome, case):
    fails, breaks = outcome[case]
    assert fails
    assert {(item.full_name, item.reach) for item in breaks} == {(numbered(BROKEN[case][2], case), "package")}


@pytest.mark.parametrize("case", SOUND)
def test_what_works_is_not_accused(outcome, case):
    assert outcome[case] == (False, [])
