import pytest
from hypothesis import settings

from studies import Study

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def study(tmp_path):
    """The basic example, not yet frozen."""
    return Study(tmp_path / "study").init()
