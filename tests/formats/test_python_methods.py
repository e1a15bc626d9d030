import ast
import os
from pathlib import Path

import pytest

from envcheck.formats.python_methods import body_of, parse_without_bodies
from envcheck.formats.python_outline import Outline


def places(nodes):
    return [
        (ast.dump(node), node.lineno)
        for top in nodes
        for node in ast.walk(top)
        if isinstance(node, (ast.stmt, ast.Call))
    ]


def with_bodies(nodes):
    """The statements, and how many bodies had been left out."""
    left_out = 0
    for node in (node for top in nodes for node in ast.walk(top) if isinstance(node, ast.FunctionDef)):
        before = node.body
        left_out += body_of(node) is not before
    return nodes, left_out


def test_the_classes_of_the_standard_library_read_as_a_full_parse_reads_them():
    left_out = 0
    for file in sorted(Path(os.__file__).parent.glob("[a-d]*.py")):
        for text in Outline(file.read_bytes()).texts:
            outlined = parse_without_bodies(text) if text.startswith("class ") else None
            if outlined:
                nodes, count = with_bodies(outlined)
                assert places(nodes) == places(ast.parse(text).body), file
                left_out += count
    assert left_out > 300


@pytest.mark.parametrize(
    "method",
    [
        "def f(self):\n        return [\n    1]",
        "def f(self):\n        a = 1\n# note\n        return a",
        "def f(self, a=g(), b={1:\n        2}):\n        pass",
        "def f(self): return {g(1):\n        2}",
        "def f(\n        self,\n    ) -> int:\n        return '名'",
        "def f(self):\n        b'not code'",
        "def f(self):\n        a = 1 + \\\n    2",
    ],
)
def test_an_odd_method_is_read_rightly_or_left_to_a_full_parse(method):
    source = f"class A:\n    {method}\n    last = g()\n"
    read, _ = with_bodies(parse_without_bodies(source) or ast.parse(source).body)
    assert places(read) == places(ast.parse(source).body)


def test_a_method_in_unknown_syntax_is_lost_alone():
    (kind,) = parse_without_bodies("class A:\n    def f(self):\n        x ?? y\n    def g(self):\n        pass\n")
    assert [body_of(method) is None for method in kind.body] == [True, False]
