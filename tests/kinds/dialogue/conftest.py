import textwrap

import pytest

from studies import Study

SETTINGS = """
name = "vault"
cases = "cases.csv"
prompt = "prompt.md"
providers = ["claude-subscription"]
preflight = false

[dialogue]
max_turns = 3
workspace = "write"
"""

CODE = '''
import harness
from harness import End, ToolCall, ToolError, UsageLimit

@harness.setup
def prepare(scene):
    scene.files["note.txt"] = "A note for " + scene.case["id"]
    scene.state.update(secret="PRIVATE-" + scene.case["id"], opened=[])

@harness.tool(once=True)
def unlock(scene: harness.Scene, code: int, why: str = "") -> str:
    """Open the vault."""
    if code == 13:
        raise ToolError("That code is barred.")
    scene.state["opened"].append(100 // code)
    return "Open."

def making(*calls):
    """A script that makes these calls in each turn, and then says so."""
    def script(seen):
        made = [m.role for m in reversed(seen.messages)].index("user")
        return calls[made] if made < len(calls) else "Finished."
    return script
'''


@pytest.fixture
def vault(tmp_path):
    """Makes a small dialogue study, from the rest of its code and of its `[dialogue]` table."""

    def make(code="", tables="", keys="", cases="one"):
        study = Study(tmp_path / "vault")
        study.write("study.toml", SETTINGS + textwrap.dedent(tables)).configure(keys)
        study.write("cases.csv", "\n".join(["id", *cases.split(), ""]))
        study.write("prompt.md", "Open the vault for {{ id }}.")
        code = CODE + textwrap.dedent(code)
        if "@harness.counterpart" not in code:
            study.edit("study.toml", "max_turns = 3", "max_turns = 1")
        return study.write("study.py", code)

    return make
