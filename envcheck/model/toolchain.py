"""Compilers and headers for code that is built at run time. They are looked for only where a package needs them."""

from typing import NamedTuple, Optional


class Compiler(NamedTuple):
    # As CC or CXX has it, or the default name; and where that was found. The path is empty where it was not.
    command: str = ""
    path: str = ""
    # GCC's major; None for another compiler, or where it is not known.
    gcc: Optional[int] = None


class Toolkit(NamedTuple):
    """The CUDA toolkit that torch's extension builder would choose."""

    home: str = ""
    # CUDA_HOME or CUDA_PATH, where one of them chose it.
    variable: str = ""
    has_nvcc: bool = False
    version: str = ""
    # The newest GCC that its own headers accept.
    newest_gcc: Optional[int] = None


class Toolchain(NamedTuple):
    c: Optional[Compiler] = None
    cxx: Optional[Compiler] = None
    has_python_headers: Optional[bool] = None
    toolkit: Optional[Toolkit] = None
    # Another toolkit on this machine, with torch's CUDA major.
    other_toolkit: Optional[Toolkit] = None
    # The oldest GCC that torch's headers accept.
    oldest_gcc_for_torch: Optional[int] = None
