"""pyproject.toml cannot both discover packages and ship `matrices/` under another name."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["envcheck", "envcheck.*"]), "envcheck.matrices"],
    package_dir={"envcheck": "envcheck", "envcheck.matrices": "matrices"},
)
