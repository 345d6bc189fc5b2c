from harness.drivers.protocol import TurnVerdict
from harness.drivers.streams.reader import Expected
from harness.record.status import COUNTS, FAILS, STOPS, Flag, Reason, Status

from releases import ROOT


def test_the_manuals_table_is_the_one_that_decides():
    page = (ROOT / "docs/statuses.md").read_text().partition("\n## ")[0]
    rows = [row.split("|")[1:-1] for row in page.splitlines() if row.startswith("| `")]
    table = {
        name.strip(" `"): (counts.strip(), sweep.strip())
        for names, _, counts, sweep in rows
        for name in names.split(",")
    }
    assert list(table) == list(Status)
    assert {name for name, (counts, _) in table.items() if counts == "as a failure"} == FAILS
    assert {name for name, (counts, _) in table.items() if counts != "no"} == COUNTS
    assert {name for name, (_, sweep) in table.items() if sweep == "stops"} == STOPS


def test_flags_and_changes_keep_the_answer_and_a_reason_drops_it():
    verdict = TurnVerdict(text="Paris").flagged({Flag.WARNING}).flagged({Flag.OVERAGE})
    verdict = verdict.rejected(model="m")
    assert (verdict.text, verdict.model, verdict.login_lost) == ("Paris", "m", False)
    assert (verdict.status, verdict.flags) == ("accepted", {Flag.WARNING, Flag.OVERAGE})
    rejected = verdict.rejected(Reason(Status.TIMEOUT, "late"))
    assert (rejected.status, rejected.text) == ("timeout", None)
    assert rejected.rejected(Reason(Status.WRONG_BILLING, "a key")).status == "wrong-billing"


def test_an_agent_may_call_its_own_tools_and_those_of_its_servers():
    expected = Expected(own_tools=frozenset({"Bash"}), servers=frozenset({"a", "b"}))
    names = ["Bash", "mcp__a__read", "Task", "mcp__ab__read", "mcp__c__read"]
    assert list(filter(expected.grants, names)) == names[:2]
    assert not any(map(Expected().grants, names))
