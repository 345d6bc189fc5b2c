"""Tests that pass for the grader and would fail for the agent are found before any call."""

import sys

import pytest
from drivers.agents.audits import need_sandboxes

from studies import CLAUDE, CODEX
from tasks import FIXED, RUN_TESTS, add_task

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
# Its failure comes first in the report, and last by name.
AND_ANOTHER_BEFORE_IT = """
other = failure.replace("found a repository", "another message")
other = f'<testcase classname="place" name="other">{other}</testcase>'
open("report.xml", "w").write(text.replace(more, other + more))
"""


@pytest.fixture
def study(study):
    need_sandboxes()
    return study.edit("study.toml", "[arms.without]\n", "")


@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_the_sweep_is_refused_with_the_test_and_its_message(study, provider):
    add_task(study, "later").write(
        "tasks/later/tests/run_tests.py", RUN_TESTS + NEEDS_NO_REPOSITORY + AND_ANOTHER_BEFORE_IT
    )
    with study.live(lambda seen: "Done.") as service:
        said = study.freeze().sweep("--provider", provider, expect=None)
    assert said.code and not service.requests and not study.attempts()
    assert (
        "the tests of later work for the grader, but not for an agent: 2 of 4 tests did not pass, "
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


@pytest.fixture
def python_with_the_project(study, tmp_path):
    """The study's environment is made from a Python that has the project installed, and mended."""
    (real := tmp_path / "python/bin/python3").parent.mkdir(parents=True)
    real.touch()
    (site := tmp_path / "python/lib/python3.11/site-packages").mkdir(parents=True)
    (site / "calc.py").write_text(FIXED)
    (site.parent / "library.py").write_text("LIBRARY")
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/pyvenv.cfg").write_text("include-system-site-packages = false\n")
    (tmp_path / "venv/bin/python").symlink_to(real)
    study.edit("study.toml", "[agent]", '[agent]\ntoolchains = ["venv"]')
    study.env["HARNESS_TOOLCHAIN_VENV"] = str(tmp_path / "venv")
    return site


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hides part of a toolchain")
@pytest.mark.parametrize("cli", [True, False])
def test_a_copy_of_the_project_behind_an_environment_is_hidden(study, python_with_the_project, cli):
    site = python_with_the_project
    # In a script, so that it is the sandbox that refuses it, and not the CLI.
    study.write(
        "tasks/add/workspace/copy.sh", f"cp {site}/calc.py .; cp {site.parent}/library.py ."
    )
    study.script("""
        if seen.messages[-1].role == "tool":
            return "Done."
        return harness.ToolCall("shell", {"command": "sh copy.sh"})
    """)
    study.stage(cli=cli).sweep()
    diffs = [path.read_text() for path in study.root.glob("attempts/*/*/*/changes.diff")]
    assert len(diffs) == 2
    assert all("+LIBRARY" in diff and "calc.py" not in diff for diff in diffs)


def test_it_is_not_hidden_from_an_environment_that_uses_those_packages(
    study, python_with_the_project, tmp_path
):
    (tmp_path / "venv/pyvenv.cfg").write_text("include-system-site-packages = true\n")
    assert "could read the answer in <venv_python>/lib" in study("tasks", "check", expect=1).out
