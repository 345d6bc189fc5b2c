"""`harness tasks from-skill`: what it reads, what it names as left behind, and what it refuses."""

import json
import os
import subprocess
import tomllib

import pytest
from skills import SKILL, WORK, skill_study

from harness.kinds.agent.skill_study import evals, folder


@pytest.fixture
def start(tmp_path):
    """Write a skill with these further files, and run the command on it."""

    def run(files, *flags, expect=0):
        study = skill_study(tmp_path, files)
        return study, study("tasks", "from-skill", tmp_path / "notes", *flags, expect=expect)

    return run


def cases(study):
    return {row.pop("id"): row for row in json.loads((study / "cases.json").read_bytes())}


def paths(root):
    return sorted(p.relative_to(root).as_posix() for p in root.rglob("*") if p.is_file())


def instruction(study, task):
    return (study / f"tasks/{task}/instruction.md").read_text().strip()


@pytest.mark.parametrize("spelling", ["assertions", "expectations", "Assertions"])
def test_statements_become_a_masked_review_in_either_spelling(start, spelling):
    suite = {"evals": [{"id": 7, "prompt": "Do {{ it }}.", spelling: ["Is\nshort", "=1+1"]}]}
    study, ran = start({"evals/evals.json": suite}, "--json")
    assert ran.json["not_carried_over"] == []
    assert cases(study) == {"work-7": {"tags": "work", "criteria": ["Is short", "=1+1"]}}
    assert instruction(study, "work-7") == "Do {{ it }}."
    settings = tomllib.loads((study / "study.toml").read_text())
    assert settings["review"]["hide"] == ["tools"] and "checks" not in settings
    assert settings["hypotheses"][0]["label"] == "exploratory"  # one case can confirm nothing
    assert "8 trials" in study("plan").out


def test_the_agent_gets_the_skill_in_both_places_and_never_its_evals(start):
    files = {"evals/evals.json": WORK, "scripts/go.sh": "#!/bin/sh\n", "node_modules/x.js": ""}
    study, _ = start(files)
    assert paths(study / "arms/with") == [
        f"{place}/skills/notes/{name}"
        for place in (".agents", ".claude")
        for name in ("SKILL.md", "scripts/go.sh")
    ]


TRIGGER_SETS = {
    "t.json": [{"query": "Yes?", "should_trigger": True}, {"query": "No?", "should_trigger": 0}],
    "wrapped.json": {
        "skill_name": "notes",
        "queries": [
            {"prompt": "Yes?", "shouldTrigger": "true"},
            {"prompt": "No?", "shouldTrigger": "false"},
        ],
    },
    "lists.json": {"should_trigger": ["Yes?"], "should-not-trigger": [{"query": "No?"}]},
    "sheet.csv": b"\xef\xbb\xbfid;Should trigger;Prompt\r\n1;TRUE;Yes?\r\n2;no;No?\r\n",
    "lines.jsonl": '{"query": "Yes?", "should_trigger": true}\n'
    '{"query": "No?", "should_trigger": false}\n',
    "windows.json": '{"should_trigger": ["Yes?"],\r\n"should_not_trigger": ["No?"]}'.encode(
        "utf-16"
    ),
}


@pytest.mark.parametrize("name", TRIGGER_SETS)
def test_a_trigger_set_is_read_as_people_write_one(start, name):
    study, ran = start({f"evals/{name}": TRIGGER_SETS[name]}, "--json")
    asked = {instruction(study, task): row["should_load"] for task, row in cases(study).items()}
    assert (asked, ran.json["not_carried_over"]) == ({"Yes?": True, "No?": False}, [])


def test_input_files_lie_where_the_prompt_says_or_else_are_named(start):
    entries = [
        {"prompt": "Sum evals/files/a.csv", "files": ["evals/files/a.csv"], "assertions": ["x"]},
        {"prompt": "Sum a.csv", "files": ["./evals/files/a.csv"], "assertions": ["x"]},
        {"prompt": "Sum it", "files": ["files\\more"], "assertions": ["x"]},
    ]
    inputs = {"evals/files/a.csv": "1\n", "evals/files/more/b.csv": "2\n"}
    study, ran = start({"evals/evals.json": entries, **inputs}, "--json")
    assert [paths(study / f"tasks/work-{n}/workspace") for n in (1, 2, 3)] == [
        ["evals/files/a.csv"],
        ["a.csv"],
        ["more/b.csv"],
    ]
    assert instruction(study, "work-2") == "Sum a.csv"
    assert instruction(study, "work-3") == "Sum it\n\nInput files: more/b.csv"
    assert ran.json["not_carried_over"] == []


def test_an_entry_may_be_both_a_task_and_a_trigger_prompt(start):
    both = {"assertions": ["x"], "should_trigger": True}
    study, _ = start({"evals/evals.json": [both | {"prompt": word * 100} for word in "ab"]})
    assert list(cases(study)) == ["work-1", "work-2", "trigger-1", "trigger-2"]
    study("plan")


def test_whatever_is_not_carried_over_is_named(start, tmp_path):
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/linked.txt").symlink_to(tmp_path / "outside.txt")
    statements = ["Runs the linter", {"type": "regex", "value": "a+"}, {"text": "Is kind", "w": 2}]
    entries = [
        {"id": "a", "prompt": "A", "assertions": statements, "timeout": 5},
        {"id": "b", "prompt": "/notes B", "expected_output": "A haiku"},
        {"id": "c", "prompt": "C"},
        {"id": "d", "prompt": "D", "assertions": ["x"], "files": ["../outside.txt"]},
        {"id": "e", "prompt": "E", "assertions": ["x"], "files": ["evals/evals.json"]},
        *[{"query": "F", "should_trigger": True}] * 2,
    ]
    text = SKILL.replace("description", "allowed-tools: Bash\ndescription") + "[x](../other/x.md)"
    suite = {"evals": entries, "model": "big"}
    study, ran = start({"SKILL.md": text, "evals/evals.json": suite, "evals/run.py": ""})
    for gap in (
        "linked.txt is left out: it is a link out",
        "will not have: ../other/x.md",
        "the key 'model' is not read",
        "the key 'timeout' is not read",
        'entry a: {"type": "regex", "value": "a+"} is left out',
        'entry a: only the text of {"text": "Is kind", "w": 2} is kept',
        "entry b: it has no statements",
        "entry b: its slash command is sent as plain text",
        "entry c: it is left out",
        "entry d: it is left out, as the skill's folder has no input '../outside.txt'",
        "entry e: it is left out",
        "entry 7: it repeats",
        "not read: evals/run.py",
        "SKILL.md is without its `allowed-tools`",
        'reviewers do not see: "Runs the linter"',
    ):
        assert gap in ran.out
    kept = {task: row.get("criteria") for task, row in cases(study).items()}
    assert kept == {
        "work-a": ["Runs the linter", "Is kind"],
        "work-b": ["A haiku"],
        "trigger-1": None,
    }
    assert not any(b"private" in (study / path).read_bytes() for path in paths(study.root))
    study("plan")


@pytest.mark.parametrize(("ignored", "has_login"), [("login.json", False), ("notes/", True)])
def test_what_git_ignores_in_a_skill_stays_behind(tmp_path, ignored, has_login):
    study = skill_study(tmp_path, {"evals/evals.json": WORK, "login.json": "{}"})
    subprocess.run(["git", "init", "-q", tmp_path], check=True, env=study.env)
    (tmp_path / ".gitignore").write_text(ignored)
    ran = study("tasks", "from-skill", tmp_path / "notes/SKILL.md")
    assert (study / "arms/with/.claude/skills/notes/login.json").exists() is has_login
    assert ("Git ignores them: login.json" in ran.out) is not has_login


ASKED = {"query": "A", "should_trigger": True}
MALFORMED = [
    ('{"evals": [\n{"prompt": "A",}]}', "evals.json, line 2, column"),
    ('[{"prompt": "A", "prompt": "B"}]', "the key 'prompt' twice"),
    ("[" * 100_000, "nested too deeply"),
    ('"text"', "expected a list"),
    (b'[{"prompt": "caf\xe9"}]', "line 1: this is not UTF-8"),
    ({"evals": ["A"]}, "item 1 of evals: expected an object"),
    ({"evals": [{"assertions": ["x"]}]}, 'item 1 of evals: it has no "prompt"'),
    ([{"prompt": ["A"]}], "item 1: prompt must be text"),
    ([{"prompt": "\ud800"}], "half of a character"),
    ([{"prompt": "A", "assertions": {"a": 1}}], "item 1: assertions must be a list"),
    ([{"prompt": "A", "assertions": ["x", 3]}], "item 1: assertions[2] must be text"),
    ([ASKED | {"should_trigger": "maybe"}], "item 1: should_trigger is 'maybe'"),
    ([ASKED, ASKED | {"should_trigger": False}], "item 2: should_trigger contradicts"),
    ({"evals": []}, "it has no prompt to try"),
    ([{"prompt": "A", "assertions": list(map(str, range(51)))}], "at most 50"),
    ([{"prompt": "A" * (evals.LONGEST_TEXT + 1)}], "at most 100,000 characters"),
    ([ASKED] * (evals.MOST_ENTRIES + 1), "at most 1,000 prompts"),
    (" " * (evals.MOST_BYTES + 1), "at most 2 MiB"),
]


@pytest.mark.parametrize(("suite", "cause"), MALFORMED, ids=[cause for _, cause in MALFORMED])
def test_a_malformed_suite_is_refused_by_its_place_and_nothing_is_written(start, suite, cause):
    study, ran = start({"evals/evals.json": suite}, expect=2)
    assert cause in ran.err and not os.listdir(study.root)


def test_the_wrong_folders_are_refused(start, tmp_path):
    study, _ = start({"evals/evals.json": WORK})
    skill = tmp_path / "notes"
    assert "exists already" in study("tasks", "from-skill", skill, expect=2).err
    study.root = skill / "evals"
    assert "inside the skill" in study("tasks", "from-skill", skill, expect=2).err
    assert f"such as {skill}" in study("tasks", "from-skill", tmp_path, expect=2).err
    (skill / "SKILL.md").write_text("No front matter.")
    assert "a name and a description" in study("tasks", "from-skill", skill, expect=2).err
    (skill / "big").write_bytes(b"")
    os.truncate(skill / "big", folder.MOST_BYTES + 1)
    assert "at most 5,000 files and 64 MiB" in study("tasks", "from-skill", skill, expect=2).err
