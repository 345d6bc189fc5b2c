import pytest

from tasks import agent_study


@pytest.fixture
def study(tmp_path):
    """One task, with and without notes, not yet frozen."""
    return agent_study(tmp_path / "study")
