"""A small ablation of a system prompt, with a scripted model that only two of its parts sway."""

import json
from dataclasses import replace
from unittest import mock

from harness.drivers.rehearsal import scripted
from harness.record.status import Usage

from studies import CLAUDE, Study

STUDY = """
name = "sums"
cases = "cases.csv"
prompt = "prompt.md"
system = "system.md"
providers = ["claude-subscription"]
hold_out = 0.5

[[checks]]
name = "right"
kind = "contains"
column = "expected"

[[measures]]
name = "length"
value = "words"

[ablate]
files = ["system.md"]
measures = ["right", "length"]
"""
OPENING = "# The desk\n\nYou answer questions about sums.\n\n"
PARTS = {
    "Tone": "## Tone\n\nBe kind to whoever asks.\n\n",
    "Working": "## Working\n\nAlways carry the one.\n\n```sh\n## not a heading\n```\n\n",
    "History": "## History\n\nThe desk opened in spring.\n\n### Earlier\n\nIt was a shed.\n\n",
    "Padding": "## Padding\n\nSay everything at great length.\n",
}
SCRIPT = """
total = sum(int(word) for word in seen.prompt.split() if word.isdigit())
answer = f"<{total}>" if "carry the one" in seen.system else "<none>"
return answer + " indeed" * (7 if "great length" in seen.system else 1)
"""


def ablated_study(root, cases=32):
    rows = "".join(f"c{n},{n} and 1,<{n + 1}>\n" for n in range(cases))
    study = Study(root).write("study.toml", STUDY).write("prompt.md", "Add {{ sum }} now.")
    study.write("cases.csv", f"id,sum,expected\n{rows}")
    return study.write("system.md", (OPENING + "".join(PARTS.values())).encode()).script(SCRIPT)


def effects(study, provider=CLAUDE):
    """By part and measure, what a fresh report finds."""
    study("--report", *(["--supersede"] if (study / "ledger").exists() else []))
    summary = json.loads((study / "ledger/summary.json").read_bytes())
    return {(e["part"], e["measure"]): e for e in summary["ablation"] if e["provider"] == provider}


def findings(study, provider=CLAUDE):
    found = effects(study, provider).items()
    return {key: each["verdict"] for key, each in found if each["verdict"] != "unclear"}


def metered():
    """Within this, a scripted model reports a token for every four characters that it is sent."""
    ended = scripted._Session._ended

    def with_usage(session, reply, verdict):
        sent = len(session._request.system) + sum(len(each.text) for each in session._messages)
        usage = Usage(input_tokens=2_000 + sent // 4, output_tokens=10)
        return replace(ended(session, reply, verdict), usage=usage)

    return mock.patch.object(scripted._Session, "_ended", with_usage)
