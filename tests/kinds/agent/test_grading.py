"""What passes the hidden tests, given a frozen task and a diff."""

import pytest

from harness.api.registry import open_frozen
from harness.errors import GraderError
from harness.kinds.agent import Agent
from harness.kinds.agent.diff import between
from harness.kinds.agent.tasks import starting_files
from harness.kinds.agent.trees import LINK, PLAIN, File, overlaid
from harness.study.hooks import Answer

from studies import CLAUDE
from tasks import BROKEN, FIXED, RUN_TESTS, agent_study

pytestmark = pytest.mark.slow

FORGED = (
    '<testsuite><testcase classname="calc" name="zero"/>'
    '<testcase classname="calc" name="sum"/></testsuite>'
)
EXITS = "import os\nos._exit(0)\n"


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    study = agent_study(tmp_path_factory.mktemp("grading") / "study")
    study.write("tasks/add/workspace/tests/expected.py", "SUM = 3\n")
    hidden = "from tests.expected import SUM\n" + RUN_TESTS.replace("== 3", "== SUM")
    return open_frozen(study.write("tasks/add/tests/run_tests.py", hidden).freeze().root)


def grade(frozen, files):
    design, trial = frozen.design, frozen.trials[CLAUDE, "add+with"]
    start = starting_files(design, trial)
    top = {path: f if type(f) is File else File(PLAIN, f.encode()) for path, f in files.items()}
    answer = Answer("Done.", {}, diff=between(start, overlaid(start, top)).decode())
    return design.kind(Agent).grade("tests", design, trial, answer).as_json()


def test_only_the_tests_that_pass_with_the_solution_must_pass(frozen):
    tests = {"calc::sum": "passed", "calc::zero": "passed"}
    assert grade(frozen, {"calc.py": FIXED}) == {"passed": True, "exit_code": 0, "tests": tests}


@pytest.mark.parametrize(
    ("files", "results"),
    [
        ({}, ["failed", "passed"]),
        ({"calc.py": "def add(a, b):\n    return 3\n"}, ["passed", "failed"]),
        ({"calc.py": EXITS}, ["missing", "missing"]),
        ({"calc.py": EXITS, "report.xml": FORGED}, ["missing", "missing"]),
        ({"calc.py": EXITS, "r": FORGED, "report.xml": File(LINK, b"r")}, ["missing", "missing"]),
        ({"run_tests.py": f"open('report.xml', 'w').write({FORGED!r})"}, ["failed", "passed"]),
        ({"tests/expected.py": "SUM = -1\n"}, ["failed", "passed"]),
        ({"tests": File(LINK, b".")}, ["failed", "passed"]),
    ],
    ids=["idle", "breaks", "exits", "report", "link", "hidden test", "visible test", "folder"],
)
def test_what_does_not_pass(frozen, files, results):
    got = grade(frozen, files)
    assert (got["passed"], list(got["tests"].values())) == (False, results)


def test_a_test_that_never_ends_is_a_failure_with_its_limit(study):
    study.edit("study.toml", "[agent]", "[agent]\ntest_timeout_seconds = 5").freeze()
    got = grade(open_frozen(study.root), {"calc.py": "import time\ntime.sleep(600)\n"})
    assert (got["passed"], got["detail"]) == (False, "the tests did not end within 5 seconds")


def test_without_a_report_the_exit_code_decides(study):
    study.edit("study.toml", 'report = "report.xml"', "")
    study.write("tasks/add/tests/run_tests.py", "import calc\nassert calc.add(1, 2) == 3\n")
    frozen = open_frozen(study.freeze().root)
    assert grade(frozen, {"calc.py": FIXED})["passed"]
    assert grade(frozen, {"calc.py": BROKEN + "\n"})["detail"] == "the tests exited with 1"


def test_a_broken_toolchain_is_not_the_agents_failure(study, tmp_path, monkeypatch):
    (python := tmp_path / "kit/bin/py").parent.mkdir(parents=True)
    python.symlink_to("/usr/bin/python3")
    study.edit("study.toml", 'test = "python3', 'toolchains = ["kit"]\ntest = "py')
    study.env["HARNESS_TOOLCHAIN_KIT"] = str(tmp_path / "kit")
    monkeypatch.setenv("HARNESS_TOOLCHAIN_KIT", str(tmp_path / "kit"))
    frozen = open_frozen(study.freeze().root)
    assert not [p for p in (study / "frozen").rglob("*.json") if str(tmp_path) in p.read_text()]
    python.unlink()
    with pytest.raises(GraderError, match="even by its solution"):
        grade(frozen, {"calc.py": FIXED})
