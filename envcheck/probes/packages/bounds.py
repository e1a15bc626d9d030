"""The bounds that earlier repairs left beside the environment's packages."""

from __future__ import annotations

import os

from envcheck.formats.bounds_file import BOUNDS_NAME, HOME_NAME, parse_bound
from envcheck.formats.encoding import decode_text
from envcheck.model.bounds import ProvedBounds
from envcheck.probes.target import Target, read_bytes

_LARGEST_FILE = 1 << 20


def probe(target: Target) -> ProvedBounds:
    interpreter = target.interpreter
    is_system = interpreter.kind == "system"
    for folder in map(os.path.dirname, interpreter.package_folders) if is_system else [interpreter.prefix]:
        path = os.path.join(folder, HOME_NAME, BOUNDS_NAME)
        found = map(parse_bound, decode_text(read_bytes(path, _LARGEST_FILE)).splitlines())
        bounds = tuple(bound for bound in found if bound and not bound.overruled_by)
        if bounds:
            return ProvedBounds(path, bounds)
    return ProvedBounds()
