"""What lies on disk beside the distributions' metadata."""

from __future__ import annotations

from envcheck.model.distribution import Distribution
from envcheck.model.layout import Layout
from envcheck.model.text import say
from envcheck.probes.imports.finder import ModuleFinder
from envcheck.probes.packages.copies import find_copies, find_leftovers
from envcheck.probes.packages.damage import EXAMPLES, find_damage
from envcheck.probes.packages.launchers import find_foreign_launchers
from envcheck.probes.packages.metadata_paths import forbidden_metadata
from envcheck.probes.packages.overlaps import find_overlaps
from envcheck.probes.packages.paths import find_dead_paths
from envcheck.probes.packages.scripts import find_foreign_pip, find_scripts
from envcheck.probes.packages.shadows import find_shadows
from envcheck.probes.target import Target, is_forbidden


def _forbidden_part(distribution: Distribution) -> str:
    folder = distribution.location
    packages = (f"{folder}/{module}" for module in distribution.modules)
    return forbidden_metadata(distribution.kind, distribution.metadata_path) or next(filter(is_forbidden, packages), "")


def probe(target: Target) -> Layout:
    finder = ModuleFinder(target)
    overlaps, contested = find_overlaps(target)
    forbidden = [_forbidden_part(distribution) for distribution in target.distributions]
    target.forbidden += filter(None, forbidden)
    readable = (distribution for distribution, part in zip(target.distributions, forbidden) if not part)
    damage = (find_damage(target, distribution, contested) for distribution in readable)
    layout = Layout(
        damage=tuple(filter(None, damage)),
        overlaps=overlaps,
        copies=tuple(find_copies(target)),
        leftovers=tuple(find_leftovers(target)),
        dead_paths=tuple(find_dead_paths(target, finder)),
        scripts=tuple(find_scripts(target)),
        foreign_pip=tuple(find_foreign_pip(target)),
        foreign_launchers=tuple(find_foreign_launchers(target)),
        shadows=tuple(find_shadows(target, finder)),
    )
    if target.forbidden:
        paths = tuple(dict.fromkeys(target.forbidden))
        target.partial["layout"] = say("probes.forbidden", count=len(paths), paths=paths[:EXAMPLES])
    return layout
