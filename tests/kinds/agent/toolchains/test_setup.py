"""`harness tasks setup`, with a made-up package manager: a line of shell."""

import os
import shutil
from pathlib import Path

import pytest
from kinds.agent.toolchains.projects import installed

from harness.kinds.agent.toolchains.programs import folders_of

from studies import CLAUDE
from tasks import FIXED, add_task, agent_study

pytestmark = pytest.mark.slow

SETUP = """[agent]
setup = '''
grep -qv missing deps.lock
cp deps.lock "$HARNESS_INSTALLED/kit"
cp calc.py built.py
echo warm > "$HARNESS_INSTALLED/home/cache"
'''
env = { KIT = "$HARNESS_INSTALLED/kit" }"""
MEND = 'harness.ToolCall("shell", {"command": "sed -i.bak s/-/+/ calc.py"})'


@pytest.fixture
def study(study):
    study.edit("study.toml", "[agent]", SETUP).write("tasks/add/workspace/deps.lock", "one\n")
    study.edit("study.toml", 'test = "', """test = "cmp $KIT deps.lock && """)
    return study.configure(f'providers = ["{CLAUDE}"]')


def states(study, *flags):
    found = study("tasks", "setup", "--json", *flags).json["dependencies"]
    return {" ".join(each["tasks"]): each["state"] for each in found}


def test_it_shows_its_command_and_keeps_nothing_of_the_project(study):
    assert "run `harness tasks setup`" in study("freeze", expect=2).err
    said = study("tasks", "setup")
    assert "with the network" in said.err and "    cp calc.py built.py" in said.err
    kept = [path.name for path in installed(study).rglob("*") if path.is_file()]
    assert sorted(kept) == ["cache", "kit"]
    study("tasks", "check")


def test_tasks_with_the_same_lock_file_share_an_installation(study):
    add_task(study, "same").write("tasks/same/workspace/deps.lock", "one\n")
    add_task(study, "later").write("tasks/later/workspace/deps.lock", "two\n")
    assert states(study) == {"add same": "installed", "later": "installed"}
    assert states(study) == {"add same": "reused", "later": "reused"}
    assert states(study, "--again") == {"add same": "installed", "later": "installed"}
    assert study("tasks", "check", "--json").json["sound"] == 3


def test_a_package_that_the_solution_adds_is_installed(study):
    study.write("tasks/add/solution/deps.lock", "one\ntwo\n")("tasks", "setup")
    assert (installed(study) / "kit").read_text() == "one\ntwo\n"


def test_a_set_that_fails_borrows_the_most_similar(study):
    add_task(study, "old").write("tasks/old/workspace/deps.lock", "missing\n")
    assert "exited with 1 for old" in study("tasks", "setup").err
    assert states(study) == {"add": "reused", "old": "borrowed"}


def test_a_setup_that_fails_for_every_task_leaves_nothing(study):
    study.write("tasks/add/workspace/deps.lock", "missing\n")
    assert "mend `setup` in study.toml" in study("tasks", "setup", expect=2).err
    assert not list(Path(study.env["XDG_CACHE_HOME"]).glob("trial-harness/installed/*/"))


def test_a_missing_language_is_named(study):
    study.edit("study.toml", "[agent]", '[agent]\ntoolchains = ["go"]').env["PATH"] = "/nonexistent"
    assert "needs go, which is not on PATH" in study("tasks", "setup", expect=2).err


def test_a_frozen_study_is_set_up_without_its_working_tasks(study):
    study("tasks", "setup")
    study.freeze()
    shutil.rmtree(study / "tasks")
    study.env["XDG_CACHE_HOME"] += "-elsewhere"
    assert states(study) == {"add": "installed"}


def test_each_attempt_has_the_variables_and_a_cache_of_its_own(study):
    study.configure("repeats = 2").script("""
        if seen.messages[-1].role == "tool":
            return seen.messages[-1].text
        command = 'cat "$KIT" ~/cache; echo used >> ~/cache; (echo > "$KIT") 2> /dev/null; true'
        return harness.ToolCall("shell", {"command": command})
    """)("tasks", "setup")
    study.stage().sweep()
    replies = [study.read("transcript", *each.split("/")[:2]) for each in study.attempts()]
    assert [each["turns"][0]["reply"] for each in replies] == ["one\nwarm"] * 4


def test_a_check_is_not_reused_after_the_toolchain_changes(study):
    study("tasks", "setup")
    study("tasks", "check")
    (installed(study) / "kit").write_text("two\n")
    assert "No task is left" in study("freeze", expect=2).err


def test_a_change_in_mid_study_needs_an_amendment_and_shows_in_the_receipts(study):
    study.script(f'return "Done." if seen.messages[-1].role == "tool" else {MEND}')
    study("tasks", "setup")
    study.stage().run(CLAUDE, "add", "--arm", "with")
    study("tasks", "setup", "--again")  # the same packages are no change
    study("plan")
    (installed(study) / "plugin").write_text("new\n")
    refused = study.sweep(expect=None)
    assert refused.code and "toolchains" in refused.text and "harness amend" in refused.text
    assert len(study.attempts()) == 1
    study.amend().sweep()
    before, after = (receipt["inputs"]["toolchains"] for receipt in study.receipts())
    assert before != after


def test_the_same_packages_installed_elsewhere_are_no_change(study):
    study.edit(
        "study.toml",
        "cp calc.py built.py",
        'echo "#!$HARNESS_INSTALLED" > "$HARNESS_INSTALLED/bin/run"',
    )
    study("tasks", "setup")
    study.stage().env["XDG_CACHE_HOME"] += "-elsewhere"
    study("tasks", "setup")
    study.run(CLAUDE, "add", "--arm", "with", expect=None)
    assert [receipt["status"] for receipt in study.receipts()] == ["accepted"]


def test_a_task_whose_answer_the_setup_installed_is_left_out(study):
    add_task(study, "a-later").write("tasks/a-later/workspace/deps.lock", "one\n")
    study.write("tasks/a-later/workspace/calc.py", f"{FIXED}\ndef double(number): ...\n")
    study.edit("study.toml", "built.py", '"$HARNESS_INSTALLED"')("tasks", "setup")
    said = study("tasks", "check", "add", expect=1).out
    assert "an agent could read the answer in <installed>/calc.py" in said


@pytest.mark.parametrize(
    ("name", "said"), [("HOME", "each run has its own"), ('"A B"', "cannot be a variable")]
)
def test_a_variable_that_cannot_be_set_is_refused(study, name, said):
    assert said in study.edit("study.toml", "KIT =", f"{name} =")("tasks", "setup", expect=2).err


def made(root, *names):
    """Make empty files, and for each `NAME -> TARGET` a link."""
    for name, _, target in (each.partition(" -> ") for each in names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if target:
            (root / name).symlink_to(target)
        else:
            (root / name).touch()


def test_homebrews_python_is_shown_by_its_link_and_its_folder_without_the_rest(tmp_path):
    made(
        tmp_path,
        "brew/Cellar/python/3.13.1/bin/python3",
        "brew/opt/python -> ../Cellar/python/3.13.1",
        "brew/var/postgres/data",
        f"venv/bin/python -> {tmp_path}/brew/opt/python/bin/python3",
    )
    found = [os.path.relpath(each, tmp_path) for each in folders_of(tmp_path / "venv/bin/python")]
    assert found == ["brew/Cellar", "brew/opt", "venv"]


def test_the_folder_around_a_link_is_not_shown_if_it_holds_anything_else(tmp_path):
    made(tmp_path, "3.13.1/bin/python3", "3.13 -> 3.13.1", "letters/first.txt")
    assert folders_of(tmp_path / "3.13/bin/python3") == [tmp_path / "3.13", tmp_path / "3.13.1"]


def test_a_program_in_the_home_does_not_bring_the_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    made(tmp_path, ".local/bin/node", ".local/share/keyrings/login")
    assert folders_of(tmp_path / ".local/bin/node") == [tmp_path / ".local/bin"]


def test_a_node_modules_that_a_variable_names_is_copied_with_those_of_its_packages(tmp_path):
    made(tmp_path, "js/node_modules/tool/index.js", "js/web/node_modules/own/index.js")
    study = agent_study(tmp_path / "study").write("tasks/add/workspace/web/package.json", "{}")
    steps = "mkdir node_modules/.vite-temp && ls node_modules/tool web/node_modules/own && "
    study.edit("study.toml", 'test = "', f'toolchains = ["js"]\ntest = "{steps}')
    study.env["HARNESS_TOOLCHAIN_JS"] = str(tmp_path / "js/node_modules")
    study("tasks", "check")
    assert os.listdir(tmp_path / "js/node_modules") == ["tool"]


def test_a_project_with_no_notes_is_rehearsed_but_not_frozen(study, tmp_path):
    shutil.rmtree(study / "arms")
    study("tasks", "setup")
    assert "not yet frozen" in study("rehearse", "--no-cli", "--out", tmp_path / "copy").err
    assert "no files in arms/with/; put the notes" in study("freeze", expect=2).err
