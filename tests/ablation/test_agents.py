"""An ablation of an agent's notes and skills."""

import re
import signal
import tempfile
from pathlib import Path

import pytest
from drivers.agents.audits import need_sandboxes

import harness as api

from studies import CLAUDE, CODEX, Study, harness, wait_for
from tasks import AgentStudy

STUDY = """
name = "notes"
seed = 3  # it draws every part, and so none, for one task

[agent]

[arms.with]
overlay = "arms/with"

[[checks]]
name = "notes-it"
kind = "changed"
paths = ["NEWS"]

[ablate]
files = ["CLAUDE.md", ".claude/skills"]
measures = ["notes-it"]
"""
MARKS = {
    "News": "Tell of each change in NEWS",
    "Style": "Keep every line short",
    "sums": "How to add up",
    "dates": "How to write a date",
}
NOTES = "".join(f"## {name}\n\n{MARKS[name]}.\n\n" for name in ("News", "Style"))
LOOK = "cat AGENTS.md .claude/skills/*/* .agents/skills/*/*; git log --all --patch; true"


def notes_study(root, tasks=2):
    """Codex's notes and skills are links to Claude Code's, as many projects have them."""
    study = AgentStudy(root).write("study.toml", STUDY).write("arms/with/CLAUDE.md", NOTES)
    study.env |= {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(root.parent / "cache")}
    (study / "arms/with/AGENTS.md").symlink_to("CLAUDE.md")
    (study / "arms/with/.agents/skills").mkdir(parents=True)
    for name in ("sums", "dates"):
        skill = f"---\nname: {name}\ndescription: {MARKS[name]}.\n---\nBe careful.\n"
        study.write(f"arms/with/.claude/skills/{name}/SKILL.md", skill)
        (study / f"arms/with/.agents/skills/{name}").symlink_to(f"../../.claude/skills/{name}")
    study.write("tasks/_shared/workspace/calc.py", "")
    for number in range(tasks):
        study.write(f"tasks/t{number}/instruction.md", f"Do task t{number}.")
    return study


@pytest.fixture
def study(tmp_path):
    return notes_study(tmp_path / "study")


def parts_in(text):
    return {name for name, mark in MARKS.items() if mark in text}


def drawn(study):
    """By provider and trial, the parts that the record says it was given."""
    rows = api.Study(study.root).export("trial")
    return {(r["provider"], r["trial"]): {p for p in MARKS if r[f"part.{p}"]} for r in rows}


@pytest.mark.cli
@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_each_variant_arrives_as_drawn_across_a_kill_and_the_record_stands_alone(study, provider):
    need_sandboxes()
    study.configure(f'providers = ["{provider}"]').write("study.py", "").freeze()
    calls, found_on_disk = [], {}

    def model(seen):
        if seen.messages[-1].role == "tool":
            found_on_disk[len(calls) - 1] = parts_in(seen.messages[-1].text)
            return "Done."
        calls.append(service.requests[-1])
        hangs = len(calls) == 2
        return api.ToolCall("shell", {"command": "touch begun; sleep 99" if hangs else LOOK})

    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, study.live(model) as service:
        study.env["TMPDIR"] = scratch
        with study.start(*study.sweep_arguments("--jobs", 1)) as sweep:
            wait_for(lambda: list(Path(scratch).glob("*/work/begun")), 120)
            sweep.send_signal(signal.SIGKILL)
        study.sweep("--jobs", 1, "--retry", "interrupted")
    expected = drawn(study)
    del calls[1]
    receipts = [each for each in study.receipts() if each["status"] == "accepted"]
    given = [expected[provider, each["trial"]] for each in receipts]
    assert sorted(map(len, given)) == [0, 1, 3, 4]
    assert [parts_in("\n".join(call.texts)) for call in calls] == given
    assert list(found_on_disk.values()) == given
    study("--report")
    stranger = Study(study.root)
    stranger.write("study.py", "raise SystemExit('it ran')")("--check-report")


@pytest.mark.cli
def test_one_audit_serves_every_variant_and_refuses_a_cli_that_reads_no_part(study, monkeypatch):
    from harness.drivers.rehearsal import confinement

    need_sandboxes()
    audits, audit = [], confinement.audit_agent
    monkeypatch.setattr(confinement, "audit_agent", lambda *a: audits.append(a) or audit(*a))
    (study / "arms/with/AGENTS.md").unlink()
    study.write("arms/with/AGENTS.md", "Other notes.\n").freeze()
    with study.live(lambda _: "Done.") as service:
        refused = study.sweep("--provider", CODEX, expect=None)
        assert "the arm adds CLAUDE.md, which the model is not given" in refused.text
        assert not service.requests
        audits.clear()
        study.sweep("--provider", CLAUDE)
    assert (len(audits), len(study.attempts())) == (1, 4)
    assert not any("Other notes" in text for each in service.requests for text in each.texts)


def test_a_replication_has_the_same_workspaces_and_a_trim_drops_a_skill_whole(study, tmp_path):
    def workspaces(run):
        return {each["trial"]: each["inputs"]["workspace"] for each in run.receipts()}

    study.configure(f'providers = ["{CLAUDE}"]').script('return "Done."').stage().sweep()
    copy = Study(tmp_path / "copy")
    copy.env = study.env
    copy.digest = harness("replicate", study.root, copy.root, env=copy.env).out.strip()
    copy.sweep()
    assert drawn(copy) == drawn(study) and workspaces(copy) == workspaces(study)
    variants = {frozenset(parts) for parts in drawn(study).values()}
    assert len(set(workspaces(study).values())) == len(variants) > 1

    study("trim", short := study / "short", "--keep", "News", "--keep", "dates")
    written = sorted(path.relative_to(short).as_posix() for path in short.rglob("*"))
    assert [path for path in written if re.search(r"\.md|skills/", path)] == [
        *(".agents/skills/dates", ".claude/skills/dates", ".claude/skills/dates/SKILL.md"),
        *("AGENTS.md", "CLAUDE.md"),
    ]
    assert (short / "AGENTS.md").is_symlink()
    assert parts_in((short / "AGENTS.md").read_text()) == {"News"}


def test_the_arms_of_an_ablation_are_not_said_to_be_the_same(study):
    planned = study("plan", "--json")
    assert [part["name"] for part in planned.json["ablation"]["parts"]] == [
        *("News", "Style", "dates", "sums")
    ]
    assert "exactly the same" not in planned.text


def test_a_copy_that_is_not_split_is_refused(study):
    (study / "arms/with/AGENTS.md").unlink()
    study.write("arms/with/AGENTS.md", NOTES)
    assert "add it to ablate.files, or codex-subscription" in study("plan", expect=2).err
    study.edit("study.toml", '"CLAUDE.md",', '"CLAUDE.md", "AGENTS.md",')
    assert len(study("plan", "--json").json["ablation"]["parts"]) == 4


@pytest.mark.parametrize("path", [".claude/rules/old.md", ".codex/skills/sums/SKILL.md"])
def test_a_part_that_a_task_holds_too_is_refused_until_the_arm_removes_it(study, path):
    study.write(f"tasks/t1/workspace/{path}", NOTES if "rules" in path else "Add.")
    said = study("plan", expect=2).err
    assert f"the task t1 has its own {path.removesuffix('/SKILL.md')}" in said
    study.edit("study.toml", "[arms.with]", f'[arms.with]\nremove = ["{path}"]')("plan")
