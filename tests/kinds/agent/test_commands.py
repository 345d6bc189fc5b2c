"""`harness tasks`, and which tasks a freeze keeps."""

import shutil
import subprocess

import pytest

from harness.api.registry import open_frozen

from studies import Study
from tasks import BROKEN, FIXED, RUN_TESTS, add_task

pytestmark = pytest.mark.slow


def test_a_freeze_keeps_only_tasks_that_fail_before_and_pass_after(study):
    add_task(study, "done").write("tasks/done/workspace/calc.py", FIXED)
    add_task(study, "wrong").write("tasks/wrong/solution/calc.py", "raise SystemExit('no good')")
    assert study("tasks", "check", expect=1).out.splitlines()[:3] == [
        "add: sound, 1 of 2 tests fail before the solution",
        "done: left out: its solution makes no failing test pass",
        "wrong: left out: with its solution, no test was reported: the command wrote no report.xml",
    ]
    assert "    no good" in study("tasks", "check", "wrong", expect=1).out
    study.env["PATH"] = "/nonexistent"  # what the check found is not sought again
    assert "the task wrong is left out" in study("freeze").err
    design = open_frozen(study.root).design
    assert list(design.cases) == ["add"]
    assert design.resolved["agent"]["tasks"]["done"]["fault"]


def test_a_flaky_task_is_named_and_left_out(study):
    coins = '**{f"coin{n}": __import__("random").random() < 0.5 for n in range(60)}'
    study.write("tasks/add/tests/run_tests.py", RUN_TESTS.replace('"hopeless": False', coins))
    found = study("tasks", "check", "--json", expect=1).json["tasks"]["add"]
    assert found["flaky"] and found["fault"].startswith("it is flaky: calc::coin")
    assert "No task is left" in study("freeze", expect=2).err


def test_a_task_is_left_out_while_a_toolchain_holds_the_project_itself(study, tmp_path):
    (site := tmp_path / "kit/lib/python3.11/site-packages").mkdir(parents=True)
    (site / "calc.py").write_text("from operator import add\n")
    study.edit("study.toml", "[agent]", '[agent]\ntoolchains = ["kit"]')
    study.env["HARNESS_TOOLCHAIN_KIT"] = str(tmp_path / "kit")
    said = "could read the answer in <kit>/lib/python3.11/site-packages/calc.py"
    assert said in study("tasks", "check", expect=1).out
    assert said in study("freeze", expect=2).err
    (site / "calc.py").unlink()
    study("freeze")


def test_an_amendment_needs_no_working_copy_and_runs_no_test_again(study):
    before = open_frozen(study.freeze().root).design.resolved["agent"]
    for folder in (study / "tasks", study / "arms", study.root.parent / "cache"):
        shutil.rmtree(folder)
    study.env["PATH"] = "/nonexistent"
    study.configure("repeats = 2").amend()
    assert open_frozen(study.root).design.resolved["agent"] == before


def test_tasks_from_a_repository(tmp_path):
    repository, study = Study(tmp_path / "repository"), Study(tmp_path)
    study.env["PATH"] = "/usr/bin:/bin"

    def commit(message, files):
        for name, text in files.items():
            repository.write(name, text)
        script = (
            'git init -q; git add -A; git -c user.name=A -c user.email=a@invalid commit -qm "$0"'
        )
        subprocess.run(
            ["sh", "-c", script, message], cwd=repository.root, env=study.env, check=True
        )

    commit("Start", {"calc.py": BROKEN, ".claude/settings.json": "{}", "tests/__init__.py": ""})
    mended = {"calc.py": FIXED, "tests/run.py": RUN_TESTS}
    commit("Mend add\n\nIt subtracted.\n\nSigned-off-by: A <a@invalid>", mended)
    commit("Only code", {"more.py": "", "CLAUDE.md": "Notes."})
    commit("Only tests and docs", {"tests/test_more.py": "", "README.md": "Text."})
    made = study("tasks", "from-git", repository.root, "--json")
    (name,) = (task["id"] for task in made.json["tasks"])
    assert name.endswith("-mend-add") and ".claude/settings.json" in made.err
    task = study / "tasks" / name
    (task / "about.toml").unlink()
    assert {str(p.relative_to(task)): p.read_text() for p in task.rglob("*") if p.is_file()} == {
        "instruction.md": "Mend add\n\nIt subtracted.\n",
        "workspace/calc.py": BROKEN,
        "workspace/tests/__init__.py": "",
        "tests/tests/run.py": RUN_TESTS,
        "solution/calc.py": FIXED,
    }
    assert study("tasks", "from-git", repository.root, "--json").json["tasks"] == []
    study.edit("study.toml", "-m pytest", "-m tests.run")
    study.env["HARNESS_TOOLCHAIN_VENV"] = "/usr/local"
    assert study("plan", "--json").json["trials"] == 8
    assert (
        "no commit 'x'" in study("tasks", "from-git", repository.root, "--from", "x", expect=2).err
    )


def test_a_toolchain_of_node_modules_is_found_from_the_workspace(study, tmp_path):
    (kit := tmp_path / "node_modules").mkdir()
    (kit / "package").touch()
    study.edit("study.toml", 'test = "', 'toolchains = ["js"]\ntest = "ls node_modules/package && ')
    study.env["HARNESS_TOOLCHAIN_JS"] = str(kit)
    assert study("tasks", "check", "--json").json["sound"] == 1


def test_arms_that_would_waste_the_study_are_warned_of(study):
    study.write("tasks/add/workspace/AGENTS.md", "Notes.")
    said = study.configure(tables='[arms.half]\nremove = ["CLAUDE.md"]')("plan").text
    assert "the arm half keeps AGENTS.md" in said
    assert "the arms without and half are exactly the same" in said


def test_a_task_with_no_solution_must_fail_as_it_stands(study):
    shutil.rmtree(study / "tasks/add/solution")
    study.edit("tasks/add/tests/run_tests.py", ', "hopeless": False', "")
    assert "no solution proves" in study("tasks", "check").out
    study.write("tasks/add/workspace/calc.py", FIXED)
    assert "it passes as it stands" in study("tasks", "check", expect=1).out
