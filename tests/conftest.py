import gc
from collections import Counter

import pytest
from hypothesis import settings

from harness.run import lanes

from studies import Study

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # as every command does


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist would sort files by their number of tests


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest files go first, so that no core is left waiting for one at the end."""
    programs = {item.path for item in items if _marked(item, "cli", "browser")}
    long = Counter(item.path for item in items if _marked(item, "cli", "browser", "slow"))
    items.sort(key=lambda item: (item.path not in programs, -long[item.path], item.path))


def _marked(item, *names):
    return any(map(item.get_closest_marker, names))


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests last to the end, so need not be searched for garbage


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    """A sweep that runs in this process waits only a moment after a lost attempt."""
    monkeypatch.setattr(lanes, "FIRST_REST_SECONDS", 0.001)


@pytest.fixture
def study(tmp_path):
    """The basic example, not yet frozen."""
    return Study(tmp_path / "study").init()
