"""Tests that pass for the grader and would fail for the agent are found before any call."""

import pytest
from drivers.agents.audits import need_sandboxes

from studies import CLAUDE, CODEX
from tasks import RUN_TESTS, add_task

pytestmark = pytest.mark.cli

# The grader's copy of a task has no repository, and the agent's has one.
NEEDS_NO_REPOSITORY = """
import os

failure = '<failure message="found a repository"/>' if os.path.exists(".git") else ""
with open("report.xml") as report:
    more = f'<testcase classname="place" name="bare">{failure}</testcase></testsuite>'
    text = report.read().replace("</testsuite>", more)
open("report.xml", "w").write(text)
"""


@pytest.fixture
def study(study):
    need_sandboxes()
    return study.edit("study.toml", "[arms.without]\n", "")


@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_the_sweep_is_refused_with_the_test_and_its_message(study, provider):
    add_task(study, "later").write(
        "tasks/later/tests/run_tests.py", RUN_TESTS + NEEDS_NO_REPOSITORY
    )
    with study.live(lambda seen: "Done.") as service:
        said = study.freeze().sweep("--provider", provider, expect=None)
    assert said.code and not service.requests and not study.attempts()
    assert (
        "the tests of later work for the grader, but not for an agent: 1 of 3 tests did not pass, "
        "such as place::bare (found a repository)"
    ) in " ".join(said.text.split())


def test_doctor_finds_it_in_a_task_that_has_no_solution(study):
    (study / "tasks/add/solution/calc.py").unlink()
    study.write("tasks/add/tests/run_tests.py", RUN_TESTS + NEEDS_NO_REPOSITORY)
    with study.live(lambda seen: "Done."):
        said = study("doctor", "--provider", CODEX, expect=None)
    assert said.code and "such as place::bare" in " ".join(said.text.split())


def test_settings_in_a_solution_are_not_laid_out_for_the_cli(study, tmp_path):
    study.write("tasks/add/solution/.claude/settings.json", '{"env": {"FROM_SOLUTION": "1"}}')
    study.edit("study.toml", 'test = "', 'test = "test -z $FROM_SOLUTION && ')
    with study.live(lambda seen: "Done."):
        study("doctor", "--provider", CLAUDE)


def test_an_environment_of_your_own_whose_python_lies_as_uv_leaves_it(study, tmp_path):
    (real := tmp_path / "pythons/3.13.1/bin/python3").parent.mkdir(parents=True)
    real.write_text('#!/bin/sh\nexec /usr/bin/python3 "$@"\n')
    real.chmod(0o755)
    (tmp_path / "pythons/3.13").symlink_to(tmp_path / "pythons/3.13.1")
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/pyvenv.cfg").touch()
    (tmp_path / "venv/bin/python").symlink_to(tmp_path / "pythons/3.13/bin/python3")
    study.edit("study.toml", 'test = "python3', 'toolchains = ["venv"]\ntest = "$VENV/bin/python')
    study.edit("study.toml", "[agent]", f'[agent]\nenv.VENV = "{tmp_path}/venv"')
    with study.live(lambda seen: "Done."):
        study.env["HARNESS_TOOLCHAIN_VENV"] = str(tmp_path / "venv")
        study("doctor")
