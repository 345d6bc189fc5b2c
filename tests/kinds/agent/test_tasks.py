"""Freezing tasks, and laying them out again."""

import os
import random
import shutil
import subprocess

import pytest

from harness.api.registry import open_frozen
from harness.errors import VerificationError
from harness.kinds.agent.tasks import lay_out
from harness.kinds.agent.trees import PLAIN, Archive, File

from studies import CLAUDE
from tasks import BROKEN, add_task

WORK = "tasks/add/workspace"


def laid_out(study, arm):
    frozen, folder = open_frozen(study.root), study.root.parent / arm
    lay_out(frozen.design, frozen.trials[CLAUDE, f"add+{arm}"], folder)
    return folder


def names(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return sorted(str(path) for path in paths if path.parts[0] != ".git")


@pytest.mark.slow
def test_a_workspace_comes_back_whole_from_the_freeze_alone(study):
    study.write(f"{WORK}/.github/ci.yml", "on: push\n").write(f"{WORK}/run.sh", "true\n")
    study.write(f"{WORK}/.gitattributes", "* text eol=crlf\n").write(f"{WORK}/.git/HEAD", "old")
    study.write(f"{WORK}/__pycache__/calc.pyc", "the solution, compiled")
    (study / WORK / "run.sh").chmod(0o755)
    (study / WORK / "sums.py").symlink_to("calc.py")
    study.freeze()
    shutil.rmtree(study / "tasks")
    folder = laid_out(study, "without")
    assert names(folder) == [".gitattributes", ".github/ci.yml", "calc.py", "run.sh", "sums.py"]
    assert os.access(folder / "run.sh", os.X_OK) and not os.access(folder / "calc.py", os.X_OK)
    assert os.readlink(folder / "sums.py") == "calc.py"
    # diff-files lists each file that Git would have to read again.
    asked = "git diff-files; git status -s; git log --format=%s"
    told = subprocess.check_output(asked, shell=True, cwd=folder)
    assert told == b"Start\n"
    assert open_frozen(study.root).drift() == []


@pytest.mark.slow
def test_an_arm_removes_files_then_adds_its_own(study):
    study.write(f"{WORK}/CLAUDE.md", "Old.").write(f"{WORK}/sub/AGENTS.md", "Old.")
    study.edit(
        "study.toml", "[arms.without]", '[arms.without]\nremove = ["CLAUDE.md", "AGENTS.md"]'
    )
    study.freeze()
    assert names(laid_out(study, "without")) == ["calc.py"]
    folder = laid_out(study, "with")
    assert names(folder) == ["AGENTS.md", "CLAUDE.md", "calc.py", "sub/AGENTS.md"]
    assert (folder / "CLAUDE.md").read_text() == "Notes.\n"


@pytest.mark.slow
def test_the_instruction_is_the_prompt_unless_an_arm_wraps_it(study):
    study.write("careful.md", "Take care. {{ instruction }}").write("system.md", "Be brief.")
    study.configure(tables='prompt = "careful.md"\nsystem = "system.md"').freeze()
    frozen = open_frozen(study.root)
    sent = {t.arm: tuple(frozen.design.message(t)) for t in frozen.trials.values()}
    assert sent == {
        "without": ("", "Mend add, in add.\n"),
        "with": ("Be brief.", "Take care. Mend add, in add.\n"),
    }


@pytest.mark.slow
def test_a_table_of_cases_chooses_tasks_and_adds_columns(study):
    add_task(study, "other").write("cases.csv", "id,tags\nnone,easy\n")
    study.configure('cases = "cases.csv"')
    assert "there is no task with the id 'none'" in study("freeze", expect=2).err
    study.edit("cases.csv", "none", "other").freeze()
    cases = open_frozen(study.root).design.cases
    assert {name: case.tags for name, case in cases.items()} == {"other": {"easy"}}


SKILL = "---\nname: s\nallowed-tools: Read\n---\nText\n"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (f"{WORK}/.claude/settings.json", "{}"),
        (f"{WORK}/sub/.Claude/settings.local.json", "{}"),
        (f"{WORK}/.mcp.json", "{}"),
        (f"{WORK}/.codex/config.toml", ""),
        (f"{WORK}/CLAUDE.md", "Read @~/.ssh/config first."),
        ("arms/with/.claude/skills/s/SKILL.md", SKILL),
        ("arms/with/.claude/commands/c.md", '---\n{"hooks": {}}\n---\n'),
    ],
)
def test_a_file_that_would_undo_confinement_is_refused_by_name(study, path, content):
    said = study.write(path, content)("freeze", expect=2).err
    assert f"{path}:" in said and "out of its sandbox" in said
    assert not (study / "frozen").exists()


@pytest.mark.parametrize(
    ("link", "target", "named"),
    [
        (".claude", "docs", ".claude: as a link"),
        (".claude/skills", "../docs", "docs/s/text: its `allowed-tools`"),
        ("peek", "../tests", "peek: it is a link out"),
        ("peek", "../workspace/calc.py", "peek: it is a link out"),
    ],
)
def test_a_link_hides_nothing_from_the_freeze(study, link, target, named):
    path = study.write(f"{WORK}/docs/s/text", SKILL) / WORK / link
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(target)
    assert named in study("freeze", expect=2).err


@pytest.mark.slow
def test_a_removed_file_is_neither_refused_nor_frozen(study):
    study.write(f"{WORK}/.claude/settings.json", "{}")
    study.edit("study.toml", "[agent]", '[agent]\nremove = [".claude/settings.json"]').freeze()
    assert names(laid_out(study, "without")) == ["calc.py"]


@pytest.mark.slow
def test_a_task_changed_after_the_freeze_stops_calls(study):
    study.freeze().write(f"{WORK}/calc.py", BROKEN + "\n").write("arms/with/new.md", "New.")
    assert f"changed since the freeze: {WORK}/, arms/with/." in study.sweep(expect=3).err


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[agent]", '[agent]\ntoolchains = ["/opt/venv"]', "HARNESS_TOOLCHAIN_VENV"),
        ("[agent]", '[agent]\ntasks = "none"', "there are no tasks in none/"),
        ("[agent]", "[dialogue]\n[agent]", "not both"),
        ("arms/with", "arms/none", "arms.with.overlay: there are no files"),
        ("arms/with", "../with", "outside the study's folder"),
        ('[agent]\ntest = "python3 run_tests.py"\nreport = "report.xml"', "", "an [agent] table"),
    ],
)
def test_bad_settings_are_named(study, old, new, said):
    assert said in study.edit("study.toml", old, new)("freeze", expect=2).err


def test_fifty_versions_of_a_file_take_little_more_room_than_one():
    archive, text = Archive(), random.Random(1).randbytes(200_000)
    trees = [{"big": File(PLAIN, text + bytes([n])), "same": File(PLAIN, b"x")} for n in range(50)]
    digests = list(map(archive.add, trees))
    assert len(packed := archive.pack()) < 1.2 * len(text)
    assert list(map(Archive.unpack(packed).tree, digests)) == trees


@pytest.mark.parametrize("path", ["../out", "/out", ".git/config"])
def test_a_forged_archive_cannot_write_outside_the_workspace(path):
    archive = Archive()
    with pytest.raises(VerificationError, match="outside a workspace"):
        archive.tree(archive.add({path: File(PLAIN, b"")}))


@pytest.mark.slow
def test_an_amendment_names_the_folders_that_changed(study):
    study.freeze().write("arms/with/CLAUDE.md", "Better notes.").amend()
    assert open_frozen(study.root).amendments[0].changed == ("arms/with/",)
    assert (laid_out(study, "with") / "CLAUDE.md").read_text() == "Better notes."


@pytest.mark.slow
def test_a_named_commit_must_hold_the_tasks(study):
    script = "git init -q; git add -A; git -c user.name=A -c user.email=a@invalid commit -qm One"
    subprocess.run(script, shell=True, cwd=study.root, env=study.env, check=True)
    for name in ("new.py", "calc.py"):
        study.write(f"{WORK}/{name}", BROKEN + "\n")
        assert (
            f"{WORK}/{name}: it is not as in" in study("freeze", "--commit", "HEAD", expect=2).err
        )
    (study.write(f"{WORK}/calc.py", BROKEN) / WORK / "new.py").unlink()
    study("freeze", "--commit", "HEAD")
