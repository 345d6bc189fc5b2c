import pytest
from record.shelf import Shelf


@pytest.fixture
def shelf(tmp_path):
    """A frozen study of the cases a and b and two providers, with no attempt yet."""
    return Shelf(tmp_path / "study")


@pytest.fixture(autouse=True)
def quick_disk(monkeypatch):
    """Waiting for the disk would be most of these tests' time. test_claims.py checks the syncs."""
    monkeypatch.setattr("os.fsync", lambda handle: None)
