"""Write matrices/model_types.toml: the transformers release that first knew each `model_type`.

pip fetches the wheels, from the index that it is configured with, into a folder where they are kept.
"""

from __future__ import annotations

import argparse
import functools
import json
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path
from typing import Callable, Iterator, Sequence

from packaging.version import Version

from envcheck.formats.registries import TRANSFORMERS_FILES, model_types
from tools.refresh import index

TABLE = Path(__file__).resolve().parent.parent / "matrices" / "model_types.toml"
OLDEST = "4.27.4"
HEADER = f"""\
# The transformers release that first knew each model_type, from the wheels' own transformers/models/auto/.
# Those under "0" were already in {OLDEST}. Written by tools/refresh_model_types.py: do not edit.
"""


def types_in(folder: Path, version: str) -> set[str]:
    wheel = folder / f"transformers-{version}-py3-none-any.whl"
    if not wheel.exists():
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--dest", str(folder)]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"transformers=={version}"], check=True)
    with zipfile.ZipFile(wheel) as archive:
        names = set(TRANSFORMERS_FILES) & set(archive.namelist())
        return model_types("\n".join(archive.read(name).decode() for name in names))


def additions(versions: Sequence[str], read: Callable[[str], set[str]]) -> Iterator[tuple[str, set[str]]]:
    """What each release added, by bisection, so that runs of patch releases that add nothing are not fetched."""
    added = read(versions[-1]) - read(versions[0])
    if added and len(versions) == 2:
        yield versions[1], added
    elif added:
        middle = len(versions) // 2
        yield from additions(versions[: middle + 1], read)
        yield from additions(versions[middle:], read)


def as_toml(versions: Sequence[str], read: Callable[[str], set[str]]) -> str:
    seen: set[str] = set()
    rows = []
    for version, types in [("0", read(versions[0])), *additions(versions, read)]:
        listed = ", ".join(json.dumps(name) for name in sorted(types - seen))
        seen |= types
        lines = textwrap.wrap(listed, 116, break_on_hyphens=False)
        if lines:
            rows.append(f'[[model_types]]\nsince = "{version}"\nnames = [\n    ' + "\n    ".join(lines) + ",\n]\n")
    return "\n".join([HEADER, *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="the folder for the wheels (about 1 GB)")
    folder = parser.parse_args().wheels
    versions = sorted(index.versions("transformers", OLDEST), key=Version)
    read = functools.lru_cache(maxsize=None)(functools.partial(types_in, folder))
    TABLE.write_text(as_toml(versions, read), encoding="utf-8")


if __name__ == "__main__":
    main()
