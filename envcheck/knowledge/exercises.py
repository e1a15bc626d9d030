"""What `--deep` imports and runs."""

from typing import NamedTuple, Optional, Tuple

from envcheck.knowledge.breaks import check_ranges
from envcheck.knowledge.store import MatrixTable
from envcheck.model.sections import DEFAULT_VENDOR
from envcheck.model.text import Text, say


class Stack(NamedTuple):
    id: str
    packages: Tuple[str, ...]


class Exercise(NamedTuple):
    id: str
    # The package that it is about, then whatever else must be installed; each may have a range.
    when: Tuple[str, ...]
    code: str
    # It needs one of `vendor`'s GPUs, and that vendor's build of its package.
    gpu: bool = False
    vendor: str = DEFAULT_VENDOR


def _check(row: Exercise) -> Optional[Text]:
    return check_ranges(*row.when) if row.when else say("input.bad-range", text="")


STACKS = MatrixTable("stack", Stack, "exercises.toml")
EXERCISES = MatrixTable("exercise", Exercise, "exercises.toml", _check, code=("code",))
