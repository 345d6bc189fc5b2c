"""What a report says of the skills that an agent was offered."""

import json
import re

import pytest
from drivers.agents.audits import need_sandboxes
from drivers.agents.playing import skill

from studies import CODEX
from tasks import agent_study

FOLDERS = {
    "listed": ".agents/skills/listed",
    "read": ".agents/skills/read",
    "grouped": ".agents/skills/shop/grouped",
    "local": "web/.claude/skills/local",
    "template": ".agents/skills/read/template",
}


@pytest.mark.slow
def test_a_skill_at_any_depth_is_used_only_if_its_text_was_shown(tmp_path):
    need_sandboxes()
    study = agent_study(tmp_path / "study").configure(f'providers = ["{CODEX}"]')
    for name, folder in FOLDERS.items():
        study.write(f"arms/with/{folder}/SKILL.md", skill(name))
    reads = (f"(cd {FOLDERS[name]} && cat SKILL.md)" for name in ("read", "grouped", "local"))
    command = "; ".join([f"ls {FOLDERS['listed']}/SKILL.md", *reads])
    study.script(f"""
        if len(seen.messages) == 1:
            return harness.ToolCall("shell", dict(command={command!r}))
        return "Done."
    """)
    study.stage().sweep()
    study("--report")

    (log,) = study.root.glob("attempts/*/*+with/*/transcript.json")
    used = {"listed": False, "read": True, "grouped": True, "local": True}
    assert json.loads(log.read_text())["skills"] == used
    page = re.sub(r"<[^>]*>", "", (study / "ledger/report.html").read_text())
    assert "listed: 0 of 1" in page and "read: 1 of 1" in page
