import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environments import Environment

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# A rule or probe that raises must fail its test, not be listed under `skipped`.
os.environ["ENVCHECK_DEBUG"] = "1"
os.environ["ENVCHECK_LANG"] = "en"


@pytest.fixture
def env(tmp_path):
    """A real, empty virtual environment with a work folder."""
    return Environment(tmp_path)
