"""The sandbox in which tests run, against canary files and a listener that each test sets up."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.api.registry import REGISTRY
from harness.errors import InputError
from harness.kinds.agent import Agent, sandbox, trees
from harness.kinds.agent.sandbox import Sandbox
from harness.kinds.agent.tasks import Task
from harness.kinds.agent.toolchains import Toolchains
from harness.kinds.agent.toolchains.finding import find_toolchains

from studies import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it alters bubblewrap's arguments")


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def box(study):
    return Sandbox(study.root, Toolchains())


def test_every_guard_holds_here(box):
    box.prove()


@pytest.mark.parametrize(
    ("opening", "said"),
    [
        (["--share-net"], "lets a test reach the network,"),
        (["--ro-bind", "SCRATCH", "SCRATCH"], "lets a test read outside its folder,"),
        (["--bind", "SCRATCH", "SCRATCH"], "and write outside its folder,"),
        (["--ro-bind", "STUDY", "STUDY"], "lets a test read the study,"),
        (["--no-such-option"], "cannot run a task's tests here"),
    ],
)
def test_the_proof_fails_when_a_guard_is_removed(box, tmp_path, monkeypatch, opening, said):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    paths = {"SCRATCH": str(tmp_path / "scratch"), "STUDY": str(box.study)}
    confined = Sandbox._confined

    def opened(*arguments):
        argv = confined(*arguments)
        at = argv.index("--ro-bind-try")
        return [*argv[:at], *(paths.get(word, word) for word in opening), *argv[at:]]

    monkeypatch.setattr(Sandbox, "_confined", opened)
    with pytest.raises(InputError, match=said):
        box.prove()


def test_without_the_sandbox_nothing_runs(study):
    study.edit("study.toml", "python3 run_tests.py", f"touch {study / 'ran'}")
    study.env["PATH"] = "/nonexistent"
    assert "install bubblewrap" in study("freeze", expect=2).err
    assert not (study / "ran").exists()


def test_a_toolchain_is_on_the_path_read_only_and_unnamed(study, tmp_path, work, monkeypatch):
    (tool := tmp_path / "kit/bin/tool").parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\necho "$0 $PWD $SECRET"; touch "$0.new" 2>/dev/null\n')
    tool.chmod(0o755)
    monkeypatch.setenv("SECRET", "hush")
    monkeypatch.setenv("HARNESS_TOOLCHAIN_KIT", str(tmp_path / "kit"))
    agent, task = Agent(toolchains=("kit",)), Task("none", {}, {}, {})
    tools = find_toolchains(agent, task, study.root, REGISTRY.client_files)
    ran = Sandbox(study.root, tools).run("tool", work, 60)
    assert ran == (1, "<kit>/bin/tool <workspace> \n", None)
    assert os.listdir(tool.parent) == ["tool"]


@pytest.mark.parametrize(
    ("folder", "said"),
    [("", "holds the study"), ("home", "holds your home"), ("study/arms", "inside the study")],
)
def test_a_toolchain_may_not_expose_the_study_or_the_home(study, tmp_path, folder, said):
    study.edit("study.toml", "[agent]", '[agent]\ntoolchains = ["kit"]')
    assert "set HARNESS_TOOLCHAIN_KIT" in study("freeze", expect=2).err
    (tmp_path / "home").mkdir()
    study.env["HARNESS_TOOLCHAIN_KIT"] = str(tmp_path / folder)
    assert said in study("freeze", expect=2).err


def is_held(lock):
    return subprocess.run(["flock", "-n", lock, "true"]).returncode != 0


HOLD = "setsid flock lock sh -c 'touch held; sleep 600' & until [ -e held ]; do sleep .01; done"


def test_no_process_outlives_the_command(box, work):
    assert box.run(HOLD, work, 60).exit_code == 0
    wait_for(lambda: not is_held(work / "lock"))


def test_an_endless_command_is_stopped_and_its_output_bounded(box, work):
    ran = box.run("yes", work, 0.3)
    assert (ran.exit_code, ran.limit) == (None, "did not end within 0.3 seconds")
    assert len(ran.output) <= 4000


def test_a_command_that_fills_its_folder_is_stopped(box, work, monkeypatch):
    monkeypatch.setattr(sandbox, "_MEASURE_SECONDS", 0)
    ran = box.run(f"truncate -s {trees.FULL_BYTES + 1} /tmp/big; sleep 600", work, 60)
    assert ran.limit == "filled their workspace"


@pytest.mark.slow
def test_a_killed_harness_leaves_no_process_and_no_folder(study, tmp_path):
    study.edit("study.toml", "python3 run_tests.py", f"{HOLD}; sleep 600")
    (scratch := tmp_path / "scratch").mkdir()
    study.env["TMPDIR"] = str(scratch)
    with study.start("tasks", "check") as harness:
        wait_for(lambda: list(scratch.glob("*/held")), 60)
        os.link(next(scratch.glob("*/lock")), lock := Path(tmp_path, "lock"))
        assert is_held(lock)
        harness.kill()
    wait_for(lambda: not is_held(lock) and not os.listdir(scratch))


def test_the_machine_has_the_sandbox():
    assert shutil.which("bwrap"), "agent trials need bubblewrap: `sudo apt install bubblewrap`"
