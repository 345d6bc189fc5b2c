import pytest
from report.dictated import Dictated

from harness.drivers.rehearsal import scripted
from harness.record.status import Reason, Status

from browser import chromium


@pytest.fixture
def dictated(tmp_path, monkeypatch):
    """Its model's reply `SLOW` stands for a call that timed out."""
    ended = scripted._Session._ended
    late = Reason(Status.TIMEOUT, "no answer in time")
    monkeypatch.setattr(
        scripted._Session,
        "_ended",
        lambda self, reply, verdict: ended(self, late if reply == "SLOW" else reply, verdict),
    )
    return Dictated(tmp_path / "study")


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started
