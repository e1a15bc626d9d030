"""Named sets of packages."""

import fnmatch
from typing import Collection, List, Literal, NamedTuple, Tuple

from envcheck.knowledge.store import Matrices, MatrixTable

GroupId = Literal[
    "expensive",
    "found-by-path",
    "built-by-pytorch",
    "untagged-builds",
    "unused-on-ascend",
    "published-by-amd",
    "triton-users",
    "bfloat16-users",
    "cuda-frameworks",
]


class PackageGroup(NamedTuple):
    id: GroupId
    # Shell patterns.
    names: Tuple[str, ...]


GROUPS = MatrixTable("group", PackageGroup, "groups.toml")


def _names(matrices: Matrices, group: GroupId) -> Tuple[str, ...]:
    return next(row.names for row in matrices.rows(GROUPS) if row.id == group)


def is_in_group(matrices: Matrices, group: GroupId, name: str) -> bool:
    return any(fnmatch.fnmatchcase(name, each) for each in _names(matrices, group))


def members_among(matrices: Matrices, group: GroupId, names: Collection[str]) -> List[str]:
    """In the group's order. Only for a group of plain names."""
    return [name for name in _names(matrices, group) if name in names]
