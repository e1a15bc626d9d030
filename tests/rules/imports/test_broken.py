import sys

import pytest

from envcheck.checker import Request, assess, take_snapshot
from envcheck.knowledge.store import Matrices
from envcheck.locales import render
from envcheck.model.codec import decode, encode
from envcheck.model.finding import Subject
from envcheck.model.remedy import FindRelease, Require
from envcheck.model.snapshot import Snapshot
from tests.support.environments import place_distribution

MATRICES = Matrices()
HTTP = "class Client:\n    def __init__(self, proxy=None): pass\n"
SDK = """import web

class Wrapper(web.Client):
    def __del__(self): pass

class Api:
    def __init__(self, key=None, client=None):
        self.client = client or Wrapper(proxies=None)
"""


def check(env, entry=None):
    request = Request(str(env.python), entry and str(env.write("app.py", entry)))
    return assess(take_snapshot(request, MATRICES, env.variables, ["imports"]), MATRICES)


def summaries(result):
    return [(finding.severity, render(finding.summary, "en")) for finding in result.findings]


def test_a_finding_names_the_line_both_releases_and_the_chain(env):
    place_distribution(env, "web", {"web/__init__.py": "", "web/urls.py": ""}, version="3.0")
    files = {"kit/__init__.py": "\nfrom . import api", "kit/api.py": "import os\nfrom web.urls import encode, quote"}
    place_distribution(env, "kit", files, ["web"], "0.5")
    result = check(env, "import kit")
    (found,) = result.findings
    assert summaries(result) == [("error", "kit 0.5 uses web.urls.encode (kit/api.py:2), which web 3.0 does not have")]
    assert found.evidence[0].endswith("app.py:1 -> kit/__init__.py:2 -> kit/api.py:2")
    assert found.subjects == (Subject("name", "web.urls.encode"), Subject("name", "web.urls.quote"))
    assert (found.packages, found.remedies) == (("web", "kit"), (FindRelease("kit", "web"),))
    assert env.run(env.python, "-c", found.proof).returncode == 1
    assert assess(decode(Snapshot, encode(result.snapshot), ""), MATRICES).findings == result.findings


def test_one_break_does_not_hide_another(env):
    place_distribution(env, "one", {"one.py": ""})
    place_distribution(env, "two", {"two.py": ""})
    place_distribution(env, "kit", {"kit.py": "from one import a\nimport two.b\nimport shortuuid"}, ["one", "two"])
    assert [finding.packages for finding in check(env).findings] == [
        ("one", "kit"),
        ("two", "kit"),
        ("shortuuid", "kit"),
    ]


def test_a_keyword_is_followed_from_the_entry_through_constructors(env):
    place_distribution(env, "web", {"web.py": HTTP})
    place_distribution(env, "sdk", {"sdk.py": SDK}, ["web"])
    assert check(env).findings == check(env, "import sdk, web\nsdk.Api(client=web.Client())").findings == ()
    (found,) = check(
        env, "from sdk import Api\ndef main():\n    Api('k')\nif __name__ == '__main__':\n    main()"
    ).findings
    assert (found.severity, found.packages, found.subjects) == ("error", ("web", "sdk"), (Subject("name", "proxies"),))
    assert "proxies" in env.run(env.python, "-c", found.proof).stderr


@pytest.mark.parametrize(("minor", "count"), [(sys.version_info.minor, 1), (5, 3)])
def test_only_an_entry_checks_the_standard_names_of_a_release_made_for_this_python(env, minor, count):
    source = "import textwrap, shortuuid\nfrom textwrap import lost\nx = textwrap.gone"
    place_distribution(
        env, "kit", {"kit.py": source}, headers=[f"Classifier: Programming Language :: Python :: 3.{minor}"]
    )
    assert len(check(env).snapshot.imports.breaks) == count
    assert len(check(env, "import kit").snapshot.imports.breaks) == 3


def test_a_row_and_the_linker_give_one_finding(env):
    place_distribution(env, "markupsafe", {"markupsafe/__init__.py": ""}, version="2.1.5")
    files = {"jinja2/__init__.py": "from markupsafe import soft_unicode"}
    place_distribution(env, "jinja2", files, ["markupsafe"], "2.11.3")
    (found,) = check(env).findings
    assert (found.id, found.evidence[-1]) == ("known-break", "jinja2/__init__.py:1")


def test_a_break_outside_the_declared_range_is_that_requirements(env):
    place_distribution(env, "web", {"web.py": ""})
    place_distribution(env, "kit", {"kit.py": "from web import new"}, ["web>=2"])
    assert [(finding.id, finding.severity) for finding in check(env).findings] == [("unmet-requirement", "error")]


@pytest.mark.parametrize(("broken", "severity"), [("a", "note"), ("abc", "warning")])
def test_what_loads_on_demand_counts_by_how_much_of_it_fails(env, broken, severity):
    place_distribution(env, "web", {"web.py": ""})
    parts = {f"kit/{name}.py": "from . import _core" if name in broken else "" for name in "abcd"}
    place_distribution(env, "kit", {"kit/__init__.py": "", "kit/_core.py": "from web import gone", **parts}, ["web"])
    assert [finding.severity for finding in check(env).findings] == [severity]


def test_a_package_that_serves_by_itself_is_no_alarm_for_its_parts(env):
    place_distribution(env, "web", {"web.py": ""})
    parts = {f"kit/{name}.py": "from web import gone" for name in "ab"}
    place_distribution(env, "kit", {"kit/__init__.py": "class Processor: pass", **parts})
    assert [finding.severity for finding in check(env).findings] == ["note"]


README = """
Install it, then:

```python
import a_package_for_the_example
from kit.{first} import run
```

```python
from kit.b import run
```
"""


@pytest.mark.parametrize(("first", "severity"), [("b", "warning"), ("a", "note")])
def test_the_first_example_of_a_readme_says_which_part_matters(env, first, severity):
    place_distribution(env, "web", {"web.py": ""})
    parts = {f"kit/{name}.py": "def run(): pass" for name in "acd"}
    place_distribution(env, "kit", {"kit/__init__.py": "", "kit/b.py": "from web import gone", **parts}, ["web"])
    (metadata,) = env.site.glob("kit-*/METADATA")
    metadata.write_text(metadata.read_text() + README.format(first=first))
    assert [finding.severity for finding in check(env).findings] == [severity]


@pytest.mark.parametrize(("installed", "severities"), [(["one", "two"], ["warning"]), (["one"], ["note"])])
def test_the_subpackage_of_an_extra_counts_where_the_extra_is_installed(env, installed, severities):
    for name in ("web", *installed):
        place_distribution(env, name, {f"{name}.py": ""})
    files = {"kit/__init__.py": "", "kit/a.py": "", "kit/b.py": "", "kit/serve.py": "from web import gone"}
    place_distribution(env, "kit", files, ["web", 'one; extra == "serve"', 'two; extra == "serve"'])
    assert [finding.severity for finding in check(env).findings] == severities


def test_a_key_that_is_not_set_does_not_end_the_search(env):
    place_distribution(env, "web", {"web.py": HTTP})
    sdk = "import os, web\ndef connect():\n    if not os.getenv('SDK_KEY'):\n        raise OSError\n    web.Client(a=1)"
    place_distribution(env, "sdk", {"sdk.py": sdk}, ["web"])
    assert [finding.packages for finding in check(env, "import sdk\nsdk.connect()").findings] == [("web", "sdk")]


def test_a_project_may_put_its_own_package_ahead_of_an_installed_one(env):
    place_distribution(env, "data", {"data.py": ""})
    env.write("lib/data.py", "def load(): pass")
    assert [finding.severity for finding in check(env, "from data import load").findings] == ["error"]
    assert check(env, "import sys\nsys.path.insert(0, 'lib')\nfrom data import load").findings == ()


def test_a_script_that_runs_pip_first_gets_no_error(env):
    result = check(env, "import os\nos.system('pip install pyyaml')\nimport yaml")
    assert [finding.severity for finding in result.findings] == ["warning"]


def test_a_package_that_is_not_followed_may_fill_itself(env):
    files = {"torchaudio/__init__.py": "from . import io", "torchaudio/io.py": "import torchaudio\ntorchaudio.load = 1"}
    place_distribution(env, "torchaudio", files)
    result = check(env, "from torchaudio import load, gone")
    assert [finding.subjects for finding in result.findings] == [(Subject("name", "torchaudio.gone"),)]


def test_a_lazy_module_that_lists_its_names_in_a_stub(env):
    source = "import lazy_loader\n__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)"
    place_distribution(env, "lazy-loader", {"lazy_loader.py": "def attach_stub(*given): pass"})
    files = {"web/__init__.py": source, "web/__init__.pyi": "from .a import here", "web/a.py": "here = 1"}
    place_distribution(env, "web", files, ["lazy-loader"])
    result = check(env, "from web import here, gone")
    assert [finding.subjects for finding in result.findings] == [(Subject("name", "web.gone"),)]


def test_the_closing_line_says_what_was_covered_and_what_was_left(env):
    parts = {f"kit/big/m{number}.py": "" for number in range(600)}
    parts["kit/big/__init__.py"] = "".join(f"from . import m{number}\n" for number in range(600))
    place_distribution(env, "kit", {"kit/__init__.py": "", **parts})
    closing = " ".join(env.envcheck().stdout.split()).rpartition("No problems")[2]
    assert "501 modules" in closing
    assert "Only part of what kit" in closing
    assert "--entry FILE" in closing


def test_a_requirement_that_nothing_imports_is_left_alone(env):
    place_distribution(env, "old", {"old.py": "from json import gone"})
    place_distribution(env, "kit", {"kit.py": ""}, ["old"])
    assert check(env).findings == ()


@pytest.mark.parametrize(
    "source",
    [
        b"x = 1\n" * 400_000,
        b"import web\nx = " + b"(" * 9000 + b"web.gone" + b")" * 9000,
        b"\0\0",
        b"if web ?? 1:\n import a",
    ],
    ids=["huge", "nested", "binary", "newer"],
)
def test_an_odd_source_file_is_skipped_and_named(env, source):
    place_distribution(env, "web", {"web.py": ""})
    files = {"kit/__init__.py": "from . import odd\nfrom web import other", "kit/odd.py": source}
    place_distribution(env, "kit", files, ["web"])
    result = check(env)
    assert [finding.subjects for finding in result.findings] == [(Subject("name", "web.other"),)]
    assert [render(item.why, "en").rpartition("-packages/")[2] for item in result.skipped] == ["kit/odd.py"]


@pytest.mark.parametrize(("encoding", "header"), [("utf-8-sig", ""), ("gbk", "# coding: gbk"), ("gbk", "")])
def test_a_file_as_windows_saves_it(env, encoding, header):
    place_distribution(env, "web", {"web.py": ""})
    place_distribution(
        env, "kit", {"kit.py": f"{header}\r\n# 说明\r\nfrom web import gone\r\n".encode(encoding)}, ["web"]
    )
    assert "(kit.py:3)" in summaries(check(env))[0][1]


@pytest.mark.parametrize(("answer", "blamed"), [("False", []), ("False, 'N/A'", [("base", "kit")])])
def test_a_test_for_an_optional_package_that_is_misread_blames_the_one_that_answers(env, answer, blamed):
    place_distribution(env, "base", {"base.py": f"def _is_package_available(name):\n    return {answer}"})
    lines = ["from base import _is_package_available"]
    for name in ("vllm", "einops"):
        lines += [f"def is_{name}_available():", f"    return _is_package_available('{name}')"]
        lines += [f"if is_{name}_available():", f"    import {name}"]
    place_distribution(env, "kit", {"kit.py": "\n".join(lines)}, ["base", 'vllm; extra == "fast"'])
    assert bool(env.run(env.python, "-c", "import kit").returncode) == bool(blamed)
    result = check(env, "import kit")
    assert [finding.packages for finding in result.findings] == blamed
    assert not result.plan.commands


def test_the_other_packages_that_it_has_in_a_namespace_are_its_parts(env):
    place_distribution(env, "web", {"web.py": ""})
    place_distribution(env, "kit", {"kit/a/__init__.py": "", "kit/export/__init__.py": "from web import gone"}, ["web"])
    (found,) = check(env).findings
    assert (found.severity, found.proof) == ("note", "import kit.export")
    assert env.run(env.python, "-c", found.proof).returncode == 1


def test_a_method_in_unknown_syntax_is_named_as_skipped(env):
    place_distribution(env, "kit", {"kit.py": "class Api:\n    def __init__(self):\n        self.a = b ?? c\n"})
    result = check(env, "import kit\nkit.Api()")
    assert [render(item.why, "en").rpartition("-packages/")[2] for item in result.skipped] == ["kit.py"]


def test_the_place_is_that_of_the_name_which_sets_the_bound(env):
    place_distribution(env, "flask", {"flask/__init__.py": "", "flask/views.py": ""}, version="3.1.0")
    source = "from flask import _app_ctx_stack\nfrom flask.views import MethodViewType"
    place_distribution(env, "kit", {"kit.py": source}, ["flask"])
    (found,) = check(env).findings
    assert "(kit.py:2): `MethodViewType` left flask in 2.2" in render(found.summary, "en")
    assert "_app_ctx_stack, used at kit.py:1" in render(found.evidence[-1], "en")


@pytest.mark.parametrize("order", [1, -1])
def test_of_a_name_that_is_tried_in_two_places_the_nearer_sets_the_bound(env, order):
    place_distribution(env, "flask", {"flask/__init__.py": "", "flask/views.py": ""}, version="3.1.0")
    imports = ["from flask import _app_ctx_stack", "from flask.views import MethodViewType"][::order]
    place_distribution(env, "kit", {"kit.py": "try:\n    {}\nexcept ImportError:\n    {}".format(*imports)}, ["flask"])
    (found,) = check(env).findings
    assert found.remedies == (Require("flask", "<3.0"),)


@pytest.mark.parametrize(("compiled", "count"), [({"kit/frame.abi3.so": ""}, 0), ({}, 1)])
def test_the_source_beside_a_compiled_module_does_not_import_cython(env, compiled, count):
    source = "import cython\nfrom cython.cimports.libc.stdint import uint8_t\n@cython.cclass\nclass Frame: pass"
    place_distribution(env, "kit", {"kit/__init__.py": "from . import frame", "kit/frame.py": source, **compiled})
    assert len(check(env, "import kit").findings) == count
