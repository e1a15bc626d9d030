"""Compare the history of releases with real imports, on sampled pairs of name and release.

Releases are drawn from those that the given environments hold, one library after another. For each, half the names
drawn are ones that the history says it has, and half ones that it says it lacks. A pair that it leaves open is
counted apart, and another is drawn in its place.
"""

from __future__ import annotations

import argparse
import collections
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from importlib_metadata import distributions

from envcheck.formats.versions import normalise_name
from envcheck.knowledge.history import LibraryHistory, history, libraries

_MOST_USED = ["transformers", "huggingface-hub", "diffusers", "accelerate", "peft", "trl", "datasets", "torch", "vllm"]
# Prints, for each `module name`, whether it imports; null where the module fails for a reason of its own.
_TRY_IMPORTS = """
import importlib, json, sys
def has(module, name):
    try:
        importlib.import_module(module)
    except BaseException:
        return None
    try:
        exec("from %s import %s" % (module, name), {})
    except BaseException as error:
        is_absent = "cannot import name %r" % name in str(error) or type(error).__name__ == "PydanticImportError"
        return False if is_absent else None
    return True
print("\\n" + json.dumps([has(*pair) for pair in json.load(sys.stdin)]))
"""


class DrawnPair(NamedTuple):
    module: str
    name: str
    is_shown: bool
    # Why the history gives no answer, if it gives none.
    doubt: str


def draw_pairs(found: LibraryHistory, version: str, chance: random.Random, count: int) -> list[DrawnPair]:
    """Up to `count` names and submodules that the release's source shows, and as many that it does not."""
    modules = [name for name in found.modules() if "__main__" not in name]
    pairs = [(module, name) for module in modules for name in found.names_in(module)]
    pairs += (module.rpartition(".")[::2] for module in modules if "." in module)
    pairs = sorted(set(pairs))
    chance.shuffle(pairs)
    drawn, room = [], {True: count, False: count}
    for module, name in pairs[: 300 * count]:
        parent, lifetime = found.of_module(module), found.of_name(module, name)
        shown = lifetime.is_shown_in(version) if lifetime and parent and parent.is_in(version) else None
        if lifetime and shown is not None and room[shown]:
            room[shown] -= 1
            guards = lifetime.guards(version)
            doubt = "" if guards is None else "conditional" if guards else "unknown"
            drawn.append(DrawnPair(module, name, shown, doubt))
        if not any(room.values()):
            break
    return drawn


def draw_releases(environments: Sequence[Path], chance: random.Random) -> Iterator[tuple[LibraryHistory, str, Path]]:
    """Each with an environment that holds it, the most used libraries first. It need not be a release that was read."""
    held: dict[str, dict[str, Path]] = collections.defaultdict(dict)
    for environment in environments:
        for item in distributions(path=[str(site) for site in environment.glob("lib/python*/site-packages")]):
            held[normalise_name(item.name)][item.version] = environment
    rest = sorted(set(libraries()) - set(_MOST_USED))
    shuffled = (
        [(found, *pair) for pair in chance.sample(sorted(held[found.package].items()), len(held[found.package]))]
        for found in filter(None, map(history, [*_MOST_USED, *chance.sample(rest, len(rest))]))
    )
    return filter(None, itertools.chain(*itertools.zip_longest(*shuffled)))


def real_answers(environment: Path, pairs: list[tuple[str, str]]) -> list[bool | None]:
    command = [str(environment.absolute() / "bin" / "python"), "-c", _TRY_IMPORTS]
    variables = {**os.environ, "HF_HUB_OFFLINE": "1", "GRADIO_ANALYTICS_ENABLED": "False"}
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            command, input=json.dumps(pairs), env=variables, cwd=scratch, capture_output=True, text=True, check=False
        )
    answers: list[bool | None] = json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else []
    return answers


def outcomes(drawn: Sequence[DrawnPair], answers: Sequence[bool | None], each: int) -> Iterator[tuple[DrawnPair, str]]:
    """What came of each pair, until `each` have been compared on either side."""
    wanted = {True: each, False: each}
    for pair, real in zip(drawn, answers):
        if not wanted[pair.is_shown]:
            continue
        if real is None or pair.doubt:
            yield pair, "untold" if real is None else pair.doubt
        else:
            wanted[pair.is_shown] -= 1
            yield pair, "agrees" if real == pair.is_shown else "differs"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("environments", nargs="+", type=Path, metavar="VENV")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--each", type=int, default=5, help="pairs of each answer from one release")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    chance, compared = random.Random(args.seed), 0
    counts: collections.Counter[str] = collections.Counter()
    for found, version, environment in draw_releases(args.environments, chance):
        drawn = draw_pairs(found, version, chance, 2 * args.each)
        answers = real_answers(environment, [pair[:2] for pair in drawn]) if drawn else []
        for pair, outcome in outcomes(drawn, answers, args.each):
            # One import can spoil the next, as those of setuptools' two names for distutils do.
            if outcome == "differs" and real_answers(environment, [pair[:2]]) == [pair.is_shown]:
                outcome = "agrees"
                counts["alone"] += 1
            counts[outcome] += 1
            if outcome == "differs":
                real = "does not import" if pair.is_shown else "imports"
                print(f"  {pair.module}.{pair.name}: {real}, against the history")
            if (compared := counts["agrees"] + counts["differs"]) == args.pairs:
                break
        print(f"{found.package} {version}: {counts['agrees']} of {compared} so far", flush=True)
        if compared == args.pairs:
            break
    print(f"{counts['agrees']} of {compared} pairs agree, {counts['alone']} of them only in a process of their own")
    print(f"The history abstained on {counts['conditional']} more as conditional, and {counts['unknown']} as unknown")
    print(f"{counts['untold']} more were drawn whose module fails for another reason")
    return int(counts["agrees"] < args.pairs)


if __name__ == "__main__":
    sys.exit(main())
