"""What the arms did differently, which the page shows although no check asks about it."""

import html
import re

import pytest
from kinds.agent.conduct_study import conduct_study

ARMS = '[arms.plain]\n[arms.told]\nprompt = "told.md"'
TOLD = [
    "cd src && uv run --frozen ruff check . | tail -1; git -C . status",
    "mkdir -p 'docs/<b>/x/y' && echo a > 'docs/<b>/x/y/a.md'; echo b >> README.md",
    "echo pytest; false && mypy; npm run lint; cat <<EOF\nblack\nEOF",
]
SCRIPT = f"""
told = {TOLD!r} if seen.prompt.startswith("Told") else []
if "lost" in seen.prompt and told:
    raise RuntimeError("this trial has no result")
if "rare" in seen.prompt and not told:
    told = ["wc -l calc.py"]
commands = ["echo x >> src/generated/api.py; ls", *told]
done = sum(message.role == "tool" for message in seen.messages)
return harness.ToolCall("shell", {{"command": commands[done]}}) if commands[done:] else "Done."
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tasks = {"a": "a", "b": "rare", "unmatched": "lost"}
    study = conduct_study(tmp_path_factory.mktemp("differences") / "study", {}, tasks)
    study.configure(tables=ARMS).write("told.md", "Told: {{ instruction }}").script(SCRIPT).stage()
    study.sweep(expect=1)
    return study


def test_the_widest_gaps_are_listed_over_the_tasks_that_both_arms_have_done(study):
    study("--report")
    page = (study / "ledger/report.html").read_text()
    table = page.partition('id="differences"')[2].partition("</table>")[0]
    cells = (re.sub("<[^>]*>", " ", row) for row in table.split("<tr>")[2:])
    assert [" ".join(html.unescape(text).split()) for text in cells] == [
        "Changed README.md 0 of 2 2 of 2",
        "Changed docs/<b>/x/ 0 of 2 2 of 2",
        "Ran cat 0 of 2 2 of 2",
        "Ran git status 0 of 2 2 of 2",
        "Ran mkdir 0 of 2 2 of 2",
        "Ran npm run lint 0 of 2 2 of 2",
        "Ran ruff check 0 of 2 2 of 2",
        "Ran tail 0 of 2 2 of 2",
        "Ran wc 1 of 2 0 of 2",
    ]
