"""Tasks with no tests: questions about the code, whose last message is checked as any answer is."""

import pytest

from tasks import AgentStudy

STUDY = """
name = "questions"
providers = ["claude-subscription"]

[agent]

[[checks]]
name = "names-the-file"
kind = "contains"
value = "calc.py"
"""
LOOKS = """
outputs = [message.text for message in seen.messages if message.role == "tool"]
return f"I see: {outputs[0]}" if outputs else harness.ToolCall("shell", {"command": "ls"})
"""


@pytest.fixture
def questions(tmp_path):
    study = AgentStudy(tmp_path / "study").write("study.toml", STUDY).script(LOOKS)
    study.env["PATH"] = "/usr/bin:/bin"
    return study.write("tasks/where/instruction.md", "Where is add defined?\n")


def marks(study):
    return [
        {name: grade["passed"] for name, grade in r["checks"].items()} for r in study.receipts()
    ]


def test_an_instruction_alone_starts_from_the_shared_workspace(questions):
    questions.write("tasks/_shared/workspace/calc.py", "def add(): ...\n").stage().sweep()
    assert marks(questions) == [{"names-the-file": True}]
    questions("--report")
    page = next((questions / "ledger").glob("*.html")).read_text()
    assert "Passed the tests" not in page


def test_with_no_workspace_at_all_the_agent_starts_in_an_empty_folder(questions):
    questions.stage().sweep()
    assert marks(questions) == [{"names-the-file": False}]


def test_a_change_to_the_shared_workspace_is_noticed_before_a_call(questions):
    questions.write("tasks/_shared/workspace/calc.py", "def add(): ...\n").stage()
    questions.write("tasks/_shared/workspace/calc.py", "")
    assert "tasks/where/workspace/" in questions.sweep(expect=None).err
    assert not questions.receipts()


def test_hidden_tests_that_nothing_would_run_are_refused(questions):
    questions.write("tasks/where/workspace/calc.py", "").write("tasks/where/tests/test_it.py", "")
    assert "agent.test: the task where has hidden tests" in questions("plan", expect=2).err


def test_a_misnamed_workspace_is_not_taken_for_an_empty_one(questions):
    questions.write("tasks/where/workspce/calc.py", "")
    assert "tasks/where: it has no workspace/ folder" in questions("plan", expect=2).err
