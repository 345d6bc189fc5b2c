"""How the stored records of format 3 were made. They are never made again.

    PYTHONPATH=tests python tests/record/write_format_3.py NEW_FOLDER

That needs a checkout of release 0.3.0. Every answer in them is scripted, and each is a rehearsal.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from ablated import ablated_study
from tasks import agent_study

RULES = """
[[checks]]
name = "compiles"
kind = "ran"
value = "py_compile"
after_last_edit = true

[[measures]]
name = "tokens"
value = "tokens"

[[hypotheses]]
name = "cost"
label = "confirmatory"
measure = "tokens"
compare = ["with", "without"]
test = "permutation"
ratio = true

[rules]
compare = ["with", "without"]
"""


def rules(folder):
    """Through both real CLIs. The agent always mends the code, and with notes also compiles it."""
    study = agent_study(folder, names="abcdef").configure(tables=RULES)
    study.script("""
        outputs = [message.text for message in seen.messages if message.role == "tool"]
        commands = ["sed -i s/-/+/ calc.py; ls"]
        if "AGENTS.md" in "".join(outputs):
            commands.append("python3 -m py_compile calc.py")
        if len(outputs) < len(commands):
            return harness.ToolCall("shell", {"command": commands[len(outputs)]})
        return "Done."
    """)
    study.stage(cli=True).sweep()
    return study


def ablation(folder):
    """Through the real Claude Code. A prompt is ablated, trimmed, and tested on held-out cases."""
    study = ablated_study(folder, cases=24)
    study.stage(cli=True).sweep()
    study.configure(tables=study("trim", study / "short").out).amend().sweep()
    return study


if __name__ == "__main__":
    for make in (rules, ablation):
        with tempfile.TemporaryDirectory() as scratch:
            made = make(Path(scratch, make.__name__))
            print(made("--report").out)
            for part in ("frozen", "attempts", "ledger"):
                shutil.copytree(made / part, Path(sys.argv[1], make.__name__, part))
