"""What the linker of Python names found: the imports and calls that will fail, and how far it looked."""

from typing import Literal, NamedTuple, Tuple

# How a failing line is reached, the surest first.
#   entry      from `--entry`
#   package    by importing a distribution that nothing requires
#   example    by the first example in its README
#   extra      by the subpackage that is named after an extra which it was installed with
#   most       by most of the parts that such a package loads on demand
#   command    by a command or runnable module, where that is what the distribution is for
#   part       by some other command, submodule or lazily loaded name
Reach = Literal["entry", "package", "example", "extra", "most", "command", "part"]


class ImportBreak(NamedTuple):
    """A line that asks for a module, a name or a keyword argument which is not there."""

    # `generated`: code from an old `protoc`, which builds protobuf's descriptors by hand.
    kind: Literal["module", "name", "keyword", "generated"]
    # The module that is absent; or the one that is asked for `name`; or the one that defines `callee`.
    module: str
    # The name, or the keyword.
    name: str = ""
    # What does not take the keyword: `function`, `Class` or `Class.method`.
    callee: str = ""
    # The distribution that ships `module` or its parent; `python` for the standard library; empty where none does.
    provider: str = ""
    # The distribution that holds the failing line; empty for the user's own code.
    user: str = ""
    # The distribution that the chain starts in; empty for the entry.
    root: str = ""
    reach: Reach = "part"
    # (file, line) from the start to the failing line. The middle of a long one is left out.
    chain: Tuple[Tuple[str, int], ...] = ()
    # A module whose import fails, and the name to ask it for where it loads lazily. Empty if it takes a call.
    start: Tuple[str, ...] = ()
    # Something on the way is only likely, such as that a function named `is_torch_available` returns true.
    is_guess: bool = False
    # The provider itself lists the name as removed.
    is_removed: bool = False
    # `user` tests whether the absent module is installed, and this distribution's answer reads as yes.
    misled_by: str = ""
    # The module and name of each import that was tried before this one, and whose failure was handled.
    tried_first: Tuple[Tuple[str, str], ...] = ()

    @property
    def full_name(self) -> str:
        return ".".join(filter(None, (self.module, self.callee, self.name)))


class Imports(NamedTuple):
    breaks: Tuple[ImportBreak, ...] = ()
    # What `--entry` named.
    entry: str = ""
    # How many modules were followed.
    modules: int = 0
    # Distributions that load more on demand than a check has time to follow.
    unfinished: Tuple[str, ...] = ()
