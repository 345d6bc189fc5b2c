"""The agent tutorial's commands, on a made-up repository, print what the page says that they do.

After a change to those messages, `PYTHONPATH=tests python tests/test_agent_tutorial.py` prints all.
"""

import os
import re
import shlex
import tempfile
from pathlib import Path

import pytest
from drivers.agents.audits import need_sandboxes
from kinds.agent.toolchains.projects import commit, offline_environ

import harness

from releases import ROOT
from studies import Study
from transcripts import followed

PAGE = (ROOT / "docs/agent-tutorial.md").read_text()
NOTES = """\
# Shop

- Run `pytest` before you finish.
- Add a line to NEWS.md for each change.
"""
# Each commit adds a function: its message, its arguments, its result, and a test of it.
COMMITS = {
    "add_tax": ("Work out a price with tax", "pence, tax", "pence + tax", "200, 20", 220),
    "boxes": ("Count the boxes that an order needs", "items, size", "-(-items // size)", "7, 3", 3),
    "change": ("Work out the change that is due", "paid, price", "paid - price", "500, 320", 180),
    "cheapest": ("Find the lowest of some prices", "prices", "min(prices)", "[3, 2]", 2),
    "pounds": ("Turn pence into whole pounds", "pence", "pence // 100", "250", 2),
    "sold_out": ("Say whether a stock is sold out", "held", "held == 0", "0", True),
    "total": ("Add up the prices in a basket", "prices", "sum(prices)", "[1, 2]", 3),
}


def source(name):
    _, arguments, result, _, _ = COMMITS[name]
    return f"def {name}({arguments}):\n    return {result}\n"


def make_repository(folder):
    start = {"CLAUDE.md": NOTES, "NEWS.md": "", "requirements.txt": "pytest\n"}
    commit(folder, "Start the shop", start | {"shop/__init__.py": ""})
    for name, (message, _, _, given, wanted) in COMMITS.items():
        test = f"from shop.{name} import {name}\n\n"
        test += f"def test_{name}():\n    assert {name}({given}) == {wanted}\n"
        commit(folder, message, {f"shop/{name}.py": source(name), f"tests/test_{name}.py": test})


def model(seen):
    """It runs the tests only if the notes say so, and never writes the news."""
    name = next((name for name, (message, *_) in COMMITS.items() if message in seen.prompt), None)
    if name is None:
        return "This is a scripted reply."
    outputs = [message.text for message in seen.messages if message.role == "tool"]
    commands = [f"printf %s {shlex.quote(source(name))} > shop/{name}.py; cat CLAUDE.md; true"]
    if "before you finish" in "".join(outputs):
        commands.append("python3 -m pytest -q")
    if len(outputs) < len(commands):
        return harness.ToolCall("shell", {"command": commands[len(outputs)]})
    return "Done."


def follow(folder):
    """A TOML block on the page is an edit of study.toml, made between the commands around it."""
    need_sandboxes()
    make_repository(folder / "shop")
    study, steps = Study(folder / "study"), []
    study.root.mkdir()
    with study.live(model):
        study.env |= offline_environ() | {"PATH": os.environ["PATH"]}
        for commands, edit in re.findall(r"(?s)(.*?)(?:```toml\n(.*?)```|\Z)", PAGE):
            steps += followed(commands, study)
            if edit.startswith("["):
                study.configure(tables=edit)
            elif edit:
                study.configure(keys=edit)
    return steps


@pytest.mark.cli
def test_the_tutorial_goes_from_a_repository_to_a_table_of_rules(tmp_path):
    for step in follow(tmp_path):
        assert step.is_as_shown(), str(step)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*follow(Path(scratch) / "it"), sep="")
