"""A study whose cases dictate its answers, and ways to read its summary."""

import json

from studies import CLAUDE, Study

YES, NO = ["yes"], ["no"]
WIN, LOSS, TIE = {"a": YES, "b": NO}, {"a": NO, "b": YES}, {"a": NO, "b": NO}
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


def hypothesis(name="H", **settings):
    usual = {"measure": "correct", "test": "mcnemar", "compare": ["a", "b"]}
    settings = {"name": name, "label": "confirmatory", **usual, **settings}
    return "[[hypotheses]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())


def results(summary):
    return {each["name"]: each["results"][0] for each in summary["hypotheses"]}


def cells(summary, name="correct"):
    return [cell for each in summary["measures"] if each["name"] == name for cell in each["cells"]]
