import contextlib
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envcheck.formats.safetensors import BadSafetensors, Tensor, read_header


def file_of(header, data=b""):
    content = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(content).to_bytes(8, "little") + content + data


def read(content):
    return read_header(io.BytesIO(content), len(content))


WHOLE = file_of({"__metadata__": {}, "w": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]}}, bytes(12))


def test_a_header_lists_its_tensors():
    assert read(WHOLE) == [Tensor("w", "BF16", (2, 3), 12)]


def test_a_file_cut_anywhere_is_refused():
    for length in range(len(WHOLE)):
        with pytest.raises(BadSafetensors):
            read(WHOLE[:length])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"<html>Access denied</html>", "is not a safetensors file"),
        (WHOLE + b"\0", "where its header says"),
        (file_of(b"[" * 100_000), "not a JSON object"),
        (file_of({"w": {"dtype": "F32", "shape": [2**60], "data_offsets": [0, 4]}}, bytes(4)), "entry for 'w'"),
        (file_of({"w": {"dtype": "F32", "shape": [1], "data_offsets": [4, 0]}}), "entry for 'w'"),
        (file_of({"w": 3}), "entry for 'w'"),
    ],
    ids=range(6),
)
def test_a_fault_is_named(content, words):
    with pytest.raises(BadSafetensors, match=words):
        read(content)


@given(st.integers(0, len(WHOLE) - 1), st.binary(min_size=1, max_size=3))
def test_damage_never_crashes_the_reader(position, junk):
    with contextlib.suppress(BadSafetensors):
        assert sum(tensor.size for tensor in read(WHOLE[:position] + junk + WHOLE[position + 1 :])) <= len(WHOLE)
