import ast
import os
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from envcheck.formats.python_source import decode_code, decode_source, import_statements, without_long_strings


def imports_outside_definitions(statements):
    for node in statements:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield node.lineno, ast.dump(node)
        elif not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield from imports_outside_definitions(ast.iter_child_nodes(node))


def test_the_standard_library_reads_as_a_full_parse_reads_it():
    files = sorted(Path(os.__file__).parent.glob("[a-p]*.py"))
    assert len(files) > 50
    for file in files:
        source = decode_source(file.read_bytes())
        expected = list(imports_outside_definitions(ast.parse(source).body))
        assert list(imports_outside_definitions(import_statements(source))) == expected, file


def test_a_statement_that_does_not_parse_is_lost_alone():
    statements = import_statements("import a\nif x ?? y:\n    import b\nimport c\n")
    assert [(node.lineno, node.names[0].name) for node in statements] == [(1, "a"), (4, "c")]


@given(st.lists(st.sampled_from(["import a", '"""', "'", "\\", "#", "\n", " ", "try:", "(", ")", "\0", "def f():"])))
def test_line_numbers_stay_inside_any_text(pieces):
    source = "".join(pieces)
    assert all(1 <= node.lineno <= source.count("\n") + 1 for node in import_statements(source))


@given(
    st.lists(st.sampled_from(["名 = 1", '"""', "'''", '"', "🤗", "\xa0", "\x85", "\\", "#", "\n", "\r\n", "\ufeff"]))
)
@example(['"""', "🤗"])
def test_long_strings_are_emptied_alike_before_and_after_decoding(pieces):
    content = "".join(pieces).encode()
    assert decode_code(content) == without_long_strings(decode_source(content))


def test_a_file_that_is_cut_off_in_a_long_string_after_a_backslash_is_read():
    for quotes in ('"""', "'''"):
        assert without_long_strings(f"import a\nx = {quotes}{'a' * 80}\\") == f"import a\nx = {quotes}<emptied>"
