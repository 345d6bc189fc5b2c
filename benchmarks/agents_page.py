"""A rehearsal of 500 agent attempts, with diffs and logs as large as real ones. `page.py` opens it.

The attempts are made and recorded by the product. Only the agent's commands are not run, since
10,000 sandboxes would take an hour and leave the same page.
"""

import random
from pathlib import Path
from unittest import mock

from harness.api.overview import report
from harness.api.registry import REGISTRY
from harness.api.study import Study
from harness.conversation import ToolResult
from harness.study.freeze import freeze

TASKS, COMMANDS = 125, 20  # each task in two arms, on two providers
STUDY = """
name = "many-agents"

[agent]

[arms.without]
[arms.with]
overlay = "arms/with"

[review]
items = [{ name = "tidy", question = "Is the change tidy?" }]
"""
MODEL = f"""
import harness


@harness.scripted_model
def model(seen):
    done = sum(message.role == "tool" for message in seen.messages)
    command = "edit" if done == {COMMANDS} - 1 else f"sed -n 1,80p src/module{{done}}.py"
    return harness.ToolCall("shell", {{"command": command}}) if done < {COMMANDS} else "Done."
"""
CHANCE = random.Random(0)


def code(lines: int) -> str:
    def name() -> str:
        return f"name_{CHANCE.randrange(9999)}"

    return "".join(f'    {name()} = {name()}({name()}, "{name()}") < 10\n' for _ in range(lines))


async def pretend(sandbox: object, folder: Path, command: str, seconds: float) -> ToolResult:
    """A look prints 20 to 120 lines. An edit writes 200 on average, and one in ten a lock file."""
    if command != "edit":
        return ToolResult(code(CHANCE.randint(20, 120)))
    for number in range(CHANCE.randint(1, 7)):
        (folder / f"module{number}.py").write_text(code(CHANCE.randint(10, 90)))
    if CHANCE.random() < 0.1:
        (folder / "packages.lock").write_text(code(3_000))
    return ToolResult("")


def rehearse(folder: Path) -> Path:
    files = {"study.toml": STUDY, "study.py": MODEL, "arms/with/AGENTS.md": "Be tidy.\n"}
    files["arms/with/CLAUDE.md"] = files["arms/with/AGENTS.md"]
    files |= {f"tasks/t{n}/instruction.md": f"Mend fault {n}.\n" for n in range(TASKS)}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    digest = freeze(folder, REGISTRY, mode="rehearsal", in_process=True).manifest_sha256
    with mock.patch("harness.kinds.agent.play._run_confined", pretend):
        Study(folder).sweep(digest)
    report(folder)
    return folder / "ledger/report.html"
