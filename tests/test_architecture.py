import ast
import re
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "envcheck"
# A part may import from the rows below its own, and from itself.
LAYERS = (
    {"__main__"},
    {"launch", "__init__"},
    {"api"},
    {"cli"},
    {"catalogue"},
    {"install", "cluster"},
    {"fix", "fit", "suggest"},
    {"checker"},
    {"judge"},
    {"explainer", "plan", "report"},
    {"probes", "rules"},
    {"knowledge"},
    {"locales"},
    {"formats", "children", "invocation", "notebook"},
    {"model"},
)
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
EXCEPTIONS = {
    # An exception's `str` is its English message.
    ("model/errors.py", "locales"),
}


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file}: relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("envcheck.") and "__" not in name)


@pytest.mark.parametrize(
    "part", sorted(path.stem for path in PACKAGE.iterdir() if path.stem not in ("__pycache__", "py"))
)
def test_imports_run_one_way(part):
    files = sorted((PACKAGE / part).rglob("*.py")) or [PACKAGE / f"{part}.py"]
    upward = [
        (file.relative_to(PACKAGE).as_posix(), other)
        for file in files
        for other in imported_parts(file)
        if other != part and DEPTH[other] <= DEPTH[part]
    ]
    assert set(upward) - EXCEPTIONS == set()


def test_a_class_name_means_one_thing():
    sources = (file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"^class _?(\w+)", source, re.M))
    # The API's `Finding` is the model's in the words of one language.
    assert [name for name, count in names.items() if count > 1] == ["Finding"]


def test_a_folder_of_tests_has_the_path_of_the_code_that_it_tests():
    tests = Path(__file__).parent
    folders = {file.parent.relative_to(tests) for file in tests.rglob("test_*.py")}
    assert {folder.as_posix() for folder in folders if not (PACKAGE / folder).is_dir()} == {"tools"}
