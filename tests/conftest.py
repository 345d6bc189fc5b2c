import pytest
from hypothesis import settings

from harness.run import lanes

from studies import Study

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    """A sweep that runs in this process waits only a moment after a lost attempt."""
    monkeypatch.setattr(lanes, "FIRST_REST_SECONDS", 0.001)


@pytest.fixture
def study(tmp_path):
    """The basic example, not yet frozen."""
    return Study(tmp_path / "study").init()
