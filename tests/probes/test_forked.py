import contextlib
import os

import pytest

from envcheck.probes.forked import Forked

pytestmark = pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")


def result_of(function):
    with contextlib.closing(Forked(function)) as copy:
        return copy.result()


def test_the_answer_comes_from_another_process_however_large():
    pid, padding = result_of(lambda: (os.getpid(), "x" * 1_000_000))
    assert (pid != os.getpid(), len(padding)) == (True, 1_000_000)


def test_a_copy_that_dies_is_made_up_for_here():
    own = os.getpid()
    assert result_of(lambda: "here" if os.getpid() == own else os._exit(1)) == "here"


def test_an_exception_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        result_of(lambda: 1 / 0)


def test_it_can_be_asked_without_waiting():
    reader, writer = os.pipe()
    with contextlib.closing(Forked(lambda: os.read(reader, 1))) as copy:
        assert not copy.has_answer
        os.write(writer, b"x")
        assert (copy.result(), copy.has_answer) == (b"x", True)
    os.close(reader)
    os.close(writer)
