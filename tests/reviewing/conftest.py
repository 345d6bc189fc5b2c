import shutil

import pytest
from reviewing.rubrics import Paired, Reviewed


@pytest.fixture
def blank(tmp_path):
    return Reviewed(tmp_path / "study")


@pytest.fixture(scope="session")
def reviewed_once(tmp_path_factory):
    study = Reviewed(tmp_path_factory.mktemp("reviewed") / "study").capitals().stage()
    study.sweep()
    study.review()
    return study


@pytest.fixture
def reviewed(reviewed_once, blank):
    """The capitals, answered and reviewed by both models, with one dispute."""
    shutil.copytree(reviewed_once.root, blank.root)
    blank.digest = reviewed_once.digest
    return blank


@pytest.fixture(scope="session")
def judged_pairs(tmp_path_factory):
    study = Paired(tmp_path_factory.mktemp("paired") / "study").letters().stage()
    study.sweep()
    study.review()
    return study


@pytest.fixture
def unrun(tmp_path):
    return Paired(tmp_path / "study")


@pytest.fixture
def judged(judged_pairs, unrun):
    shutil.copytree(judged_pairs.root, unrun.root)
    unrun.digest = judged_pairs.digest
    return unrun
