import json

import pytest

from harness.drivers.rehearsal import scripted
from harness.record.status import Reason, Status

from browser import chromium
from studies import CLAUDE, Study

SETTINGS = """
name = "dictated"
cases = "cases.json"
prompt = "prompt.md"
providers = {providers}
{keys}

[[checks]]
name = "correct"
kind = "contains"
column = "expected"
"""
# The prompt holds the case's replies by arm, each a list with one for every repeat.
MODEL = """
import collections
import json

import harness

asked = collections.Counter()


@harness.scripted_model
def model(seen):
    case, arm, replies = seen.prompt.split("|", 2)
    replies = json.loads(replies)
    replies = replies.get(seen.provider) or replies[arm]
    asked[seen.provider, case, arm] += 1
    reply = replies[(asked[seen.provider, case, arm] - 1) % len(replies)]
    special = {"LIMIT": harness.UsageLimit(0), "TOOL": harness.ToolCall("shell")}
    return special.get(reply, reply)
"""


class Dictated(Study):
    """A study whose cases dictate the scripted model's answers. The right one is `yes`."""

    def design(self, replies, keys="", tables="", providers=(CLAUDE,), tags=None):
        cases = [
            {
                "id": f"c{n}",
                "expected": "yes",
                "tags": (tags or {}).get(n, ""),
                "replies": json.dumps(each if isinstance(each, dict) else {"": each}),
            }
            for n, each in enumerate(replies)
        ]
        arms = [arm for arm in json.loads(cases[0]["replies"]) if arm in ("a", "b")]
        settings = SETTINGS.format(providers=json.dumps(providers), keys=keys)
        settings += "".join(f'[arms.{arm}]\nvariables = {{ side = "{arm}" }}\n' for arm in arms)
        self.write("study.toml", settings).configure(tables=tables)
        self.write("prompt.md", "{{ id }}|" + "{{ side }}" * bool(arms) + "|{{ replies }}")
        return self.write("cases.json", json.dumps(cases)).write("study.py", MODEL)

    def finish(self):
        self.stage().sweep(expect=None)
        return self.summary()

    def summary(self):
        self("--report", "--supersede")
        return json.loads((self / "ledger/summary.json").read_bytes())


@pytest.fixture
def dictated(tmp_path, monkeypatch):
    """Its model's reply `SLOW` stands for a call that timed out."""
    ended = scripted._Session._ended
    late = Reason(Status.TIMEOUT, "no answer in time")
    monkeypatch.setattr(
        scripted._Session,
        "_ended",
        lambda self, reply, verdict: ended(self, late if reply == "SLOW" else reply, verdict),
    )
    return Dictated(tmp_path / "study")


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started
