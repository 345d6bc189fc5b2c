import shutil

import pytest

from studies import Study


@pytest.fixture
def example(tmp_path):
    """The evidence example, not yet frozen."""
    return Study(tmp_path / "study").init("evidence")


@pytest.fixture(scope="session")
def _swept(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("swept") / "study").init("evidence").stage()
    study.sweep()
    return study


@pytest.fixture
def answered(_swept, tmp_path):
    """A copy of the example in which the scripted model has answered every question."""
    study = Study(shutil.copytree(_swept.root, tmp_path / "study"))
    study.digest = _swept.digest
    return study
