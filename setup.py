"""pyproject.toml cannot both discover packages and ship `matrices/` under another name."""

from setuptools import find_namespace_packages, setup

MATRIX_FOLDERS = [f"envcheck.matrices.{name}" for name in find_namespace_packages("matrices")]

setup(
    packages=[*find_namespace_packages(include=["envcheck", "envcheck.*"]), "envcheck.matrices", *MATRIX_FOLDERS],
    package_dir={"envcheck": "envcheck", "envcheck.matrices": "matrices"},
)
