"""A study file that no freeze would accept cannot exhaust whoever verifies it."""

import pytest
from report.dictated import TIE, hypothesis

from harness.study import draft


def joins(*rows):
    return "".join(f'[[measures]]\nname = "{name}"\nall_of = {parts}\n' for name, parts in rows)


DOUBLING = [("m0", ["correct"]), *((f"m{n + 1}", [f"m{n}"] * 2) for n in range(200))]
DEEP = [("m0", ["correct"]), *((f"m{n + 1}", [f"m{n}"]) for n in range(2000))]
FAULTS = {
    "which is not declared above it": joins(("x", ["y"]), ("y", ["x"])),
    "joins 'nothing'": joins(("x", ["nothing"])),
    "m9 joins more than": joins(*DOUBLING),
    "m20 joins more than": joins(*DEEP),
    "there is no measure 'nothing'": hypothesis(measure="nothing"),
    "ladder.measure": '[ladder]\nphases = ["main"]\nmeasure = "nothing"\nat_least = 1',
    "there are more than 1,000": "".join(hypothesis(f"H{n}") for n in range(1001)),
    "too much to analyse": hypothesis(sequential=True, family="f")
    + "".join(hypothesis(f"H{n}", family="f") for n in range(999)),
}


@pytest.mark.slow
@pytest.mark.parametrize("message", FAULTS)
def test_it_is_refused_in_plain_words(played, monkeypatch, message):
    monkeypatch.setattr(draft, "vet", lambda *_: [])
    played.design([TIE] * 10, "repeats = 500", FAULTS[message]).freeze()
    for command in ((), ("--report",)):
        assert message in played(*command, expect=1).err


def test_a_large_study_that_has_not_run_has_a_status_but_no_report_yet(played):
    tables = "".join(hypothesis(f"H{n}", test="permutation") for n in range(400))
    played.design([TIE] * 10, "repeats = 500", tables).freeze()
    assert played("--json").json["trials"] == {"due": 10_000}
    assert "too much to analyse for 0 attempts" in played("--report", expect=1).err
