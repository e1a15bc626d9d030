"""A name that the history lacks takes its bound from a known break of another package."""

import pytest

from envcheck.checker import assess
from envcheck.knowledge.store import Matrices
from envcheck.model.imports import ImportBreak, Imports
from envcheck.model.remedy import FindRelease, Require
from tests.support.snapshots import MATRICES, SITE, dist, interpreter, snapshot

ROW = """
[[break]]
id = "other-gears"
user = "other<1"
provider = "gears>=2"
when = "import"
error = "AttributeError: module 'gears' has no attribute 'cog'"
fixes = ["other>=1", "gears>=1.5,<2"]
source = "its notes"
"""


def remedies(provider, version, module, name, matrices=MATRICES, python="3.10.13"):
    item = ImportBreak("name", module, name, "", provider, "kit", "kit", "package", ((f"{SITE}/kit/a.py", 3),))
    installed = dist("kit", "1.0", provider), dist(provider, version)
    subject = snapshot(*installed, imports=Imports((item,)), interpreter=interpreter(python))
    [found] = assess(subject, matrices).findings
    return found.remedies


@pytest.mark.parametrize(
    ("version", "name", "expected"),
    [
        ("2.1", "cog", Require("gears", "<2")),
        ("2.1", "co", FindRelease("kit", "gears")),
        ("1.0", "cog", FindRelease("kit", "gears")),
    ],
)
def test_only_the_same_name_in_the_same_releases(tmp_path, version, name, expected):
    (tmp_path / "rows.toml").write_text(ROW)
    assert remedies("gears", version, "gears", name, Matrices([str(tmp_path)])) == (expected,)


def test_a_rows_pattern_stands_for_several_names_where_this_python_has_a_wheel():
    missing = "scipy", "1.15.3", "scipy.signal", "tukey"
    assert remedies(*missing) == (Require("scipy", "<1.13"),)
    assert remedies(*missing, python="3.13.0") == (FindRelease("kit", "scipy"),)


def test_a_row_about_other_releases_of_the_same_package_is_not_borrowed(tmp_path):
    (tmp_path / "rows.toml").write_text(ROW.replace('"other<1"', '"kit<1"'))
    assert remedies("gears", "2.1", "gears", "cog", Matrices([str(tmp_path)])) == (FindRelease("kit", "gears"),)
