"""The guide to trimming, followed in a rehearsal, prints what the page says that it does.

After a change to those messages, `PYTHONPATH=tests python tests/ablation/test_guide.py` prints all.
"""

import doctest
import re
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest

from ablated import metered
from releases import ROOT
from studies import CLAUDE, harness
from tasks import AgentStudy

PAGE = (ROOT / "docs/trimming.md").read_text()
STEPS = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE)
STUDY = f"""
name = "shorter-notes"
seed = 1
providers = ["{CLAUDE}"]

[agent]

[arms.without]
[arms.with]
overlay = "arms/with"

[[measures]]
name = "tokens"
value = "tokens"
"""
TITLE = "# Working on the shop\n\n"
SECTIONS = {
    "Layout": "The code is in shop/, with one module for each sum that the till works out.",
    "Linting": "Run `make lint` before you finish.",
    "History": "The shop began as a spreadsheet, and it has been rewritten twice since then. " * 30,
    "Releases": "Never push a tag.",
}
SCRIPT = """
outputs = [message.text for message in seen.messages if message.role == "tool"]
commands = ["cat CLAUDE.md", *(["make lint"] if "make lint" in "".join(outputs) else [])]
if commands[len(outputs) :]:
    return harness.ToolCall("shell", {"command": commands[len(outputs)]})
return "Done."
"""


def notes(*names):
    return TITLE + "".join(f"## {name}\n\n{SECTIONS[name]}\n\n" for name in names)


def unfrozen(root):
    study = AgentStudy(root).write("study.toml", STUDY).script(SCRIPT)
    study.env |= {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(root.parent / "cache")}
    for name in ("CLAUDE.md", "AGENTS.md"):
        study.write(f"arms/with/{name}", notes(*SECTIONS))
    study.write("tasks/_shared/workspace/Makefile", b"lint:\n\t@true\n")
    for number in range(24):
        study.write(f"tasks/t{number}/instruction.md", f"Do task {number}." + " Please." * number)
    return study.configure(*re.findall(r"(?s)```toml\n(.*?)```", PAGE))


def follow(study):
    """Yield what each command prints. The freeze is a rehearsal's, so that no CLI is needed."""
    for line, _ in STEPS:
        command, _, appended = line.removeprefix("digest=$(").rstrip(")").partition(" >> ")
        if command == "harness freeze":
            study.stage()
            yield ""
            continue
        with chdir(study.root), metered():
            words = shlex.split(command.replace("$digest", study.digest or ""))
            ran = harness(*words[1:], env=study.env)
        if appended:
            study.write(appended, ((study / appended).read_text() + ran.out).encode())
        elif line.startswith("digest="):
            study.digest = ran.out.strip()
        yield re.sub(r"(?m) +$", "", ran.err if appended else ran.text)


@pytest.mark.slow
def test_the_guide_goes_from_long_notes_to_confirmed_shorter_ones(tmp_path):
    study, matches = unfrozen(tmp_path / "study"), doctest.OutputChecker().check_output
    for (command, shown), printed in zip(STEPS, follow(study), strict=True):
        assert matches(shown or "...", printed, doctest.ELLIPSIS), f"$ {command}\n{printed}"
    for name in ("CLAUDE.md", "AGENTS.md"):
        assert (study / f"short/{name}").read_text() == notes("Linting", "Releases")
    summary = (study / "summary.md").read_text()
    assert summary.count("**Supported**") == 2 and "Not supported" not in summary
    assert "**Linting** raises `lints`" in summary and SECTIONS["Linting"] not in summary
    study("--check-report")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for (command, _), printed in zip(STEPS, follow(unfrozen(Path(scratch) / "s")), strict=True):
            print(f"$ {command}\n{printed}", end="")
