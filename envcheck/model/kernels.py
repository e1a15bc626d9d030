"""The GPU code inside the installed binaries. It is read only where there is a GPU to judge."""

from typing import Mapping, NamedTuple, Tuple


class GpuCode(NamedTuple):
    package: str
    # The major version of the CUDA runtime that it links; empty where that is linked statically.
    cuda: str = ""
    # How many source files were compiled for each set of targets, such as `sm_80 sm_90a compute_90`.
    targets: Mapping[str, int] = {}
    # The CUDA release that a driver must know to compile its PTX.
    ptx_cuda: str = ""
    # CUDA libraries that it needs, and that neither the environment nor the loader's path has.
    missing: Tuple[str, ...] = ()


class Kernels(NamedTuple):
    packages: Tuple[GpuCode, ...] = ()
    # By program, `ptxas` or `ptxas-blackwell`: the CUDA release of the assembler that triton would run.
    assemblers: Mapping[str, str] = {}
    # The CUDA releases that bitsandbytes has a library for, as `121`.
    bitsandbytes: Tuple[str, ...] = ()
