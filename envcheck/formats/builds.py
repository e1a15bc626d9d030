"""Build tags in local versions, such as `+cu118` and flash-attn's `+cu12torch2.4cxx11abiFALSE`."""

from __future__ import annotations

import re

_BUILD = re.compile(r"(?:^|\.)(cu\d{2,3}|cpu|xpu|rocm\d+(?:\.\d+)*)|pt\d+(cu\d{3}|cpu)")
_TORCH = re.compile(r"torch(\d+\.\d+(?:\.\d+)?)")


def split_local_version(local: str) -> tuple[str, str]:
    """The build and the torch release that a local version names; each empty where it names none."""
    build, torch = _BUILD.search(local), _TORCH.search(local)
    return (build.group(1) or build.group(2) if build else ""), (torch.group(1) if torch else "")


def cuda_of_build(build: str) -> str:
    """`12.1` for `cu121`, `12` for `cu12`, `9.2` for `cu92`, and empty for any other build."""
    digits = build[2:]
    if not (build.startswith("cu") and digits.isdecimal()):
        return ""
    return digits if len(digits) == 2 and digits[0] == "1" else f"{digits[:-1]}.{digits[-1]}"
