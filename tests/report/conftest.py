import pytest
from report.dictated import Dictated

from harness.drivers.rehearsal import scripted
from harness.record.status import Reason, Status

from browser import Tab, chromium


def time_out_slow_replies(monkeypatch):
    """A scripted model's reply `SLOW` then stands for a call that timed out."""
    ended = scripted._Session._ended
    late = Reason(Status.TIMEOUT, "no answer in time")
    monkeypatch.setattr(
        scripted._Session,
        "_ended",
        lambda self, reply, verdict: ended(self, late if reply == "SLOW" else reply, verdict),
    )


@pytest.fixture
def dictated(tmp_path, monkeypatch):
    time_out_slow_replies(monkeypatch)
    return Dictated(tmp_path / "study")


@pytest.fixture(params=[1200, 390], ids=["desktop", "phone"])
def width(request):
    return request.param


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def tab(browser):
    with browser.new_context(offline=True) as context:
        yield Tab(context)
