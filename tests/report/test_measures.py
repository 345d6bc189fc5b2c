import json

import pytest
from pytest import approx
from report.dictated import NO, YES, cells

from harness.drivers.rehearsal import scripted

from studies import CLAUDE


@pytest.mark.slow
def test_losses_are_shown_and_bounded_and_never_imputed(dictated):
    dictated.design([YES] * 4 + [NO] + [["LIMIT"]] * 3 + [["SLOW"]] * 2).stage()
    for n in range(10):
        dictated.run(case=f"c{n}", expect=None)
    [cell] = cells(dictated.summary())
    assert (cell["events"], cell["counted"], cell["planned"], cell["estimate"]) == (4, 5, 10, 0.8)
    assert cell["lost_by_status"] == {"timeout": 2, "usage-limit": 3}
    assert cell["bounds"] == {"low": 0.4, "high": 0.9}
    for text in (dictated("--report").out, (dictated / "ledger/report.html").read_text()):
        for words in ("4/5", "5 of 10", "3 lost (usage-limit)", "40.0% to 90.0%"):
            assert words in text


@pytest.mark.slow
def test_the_models_own_failures_count_and_unknown_usage_is_not_zero(dictated):
    summary = dictated.design([YES, ["TOOL"], [" "], YES]).finish()
    assert cells(summary)[0]["estimate"] == 0.5
    [cell] = summary["cells"]
    events = {name: share["events"] for name, share in cell["outcomes"].items()}
    assert events == {"accepted": 2, "no-answer": 1, "tool-use": 1}
    assert (cell["usage"]["cost_usd"]["mean"], cell["usage"]["turns"]["mean"]) == (None, 1)


@pytest.mark.slow
def test_each_measure_has_its_own_rule_and_denominator(dictated):
    tables = """
        [[measures]]
        name = "wrong_when_hard"
        check = "correct"
        count = "failed"
        tags = ["hard"]
        [[measures]]
        name = "joint"
        all_of = ["correct", "short"]
        [[measures]]
        name = "length"
        value = "words"
    """
    for rule in ("any", "majority", "all"):
        tables += f'    [[measures]]\nname = "{rule}"\ncheck = "correct"\nrule = "{rule}"\n    '
    replies = [["yes it is"] * 4, ["yes", "yes", "yes", "no"], ["yes", "no"], NO]
    dictated.design(replies, "repeats = 4", tables, tags={1: "hard", 3: "hard"})
    short = "@harness.check\ndef short(a): return None if a.case['id'] == 'c1' else len(a.text) < 4"
    summary = dictated.edit("study.py", "asked = ", f"{short}\nasked = ").finish()
    assert {m["name"]: m["cells"][0]["estimate"] for m in summary["measures"]} == approx(
        {"correct": 9 / 16, "any": 3 / 4, "majority": 2 / 4, "all": 1 / 4, "short": 2 / 3}
        | {"wrong_when_hard": 5 / 8, "joint": 5 / 16, "length": 1.5}
    )
    assert cells(summary, "short")[0]["not_applicable"] == 4


@pytest.mark.slow
def test_controls_stand_apart_and_a_waiver_is_announced(dictated):
    dictated.design([NO, YES], 'controls = ["c0"]').finish()
    dictated.amend("--waive", f"{CLAUDE}/c0").sweep()
    summary = dictated.summary()
    assert (cells(summary)[0]["planned"], cells(summary)[0]["estimate"]) == (1, 1)
    assert [(c["passed"], c["waived"]) for c in summary["controls"]] == [(False, True)]
    assert "Controls waived by amendment" in (dictated / "ledger/report.html").read_text()


@pytest.mark.slow
def test_models_are_never_pooled(dictated, monkeypatch):
    tables = """
        [[hypotheses]]
        name = "H"
        measure = "correct"
        test = "observed"
        at_least = 1
        label = "confirmatory"
    """
    dictated.design([YES, ["SLOW"], NO], tables=tables).stage().run(case="c0")
    dictated.run(case="c1", expect=1)
    monkeypatch.setattr(scripted, "MODEL", "newer")
    dictated.run(case="c2", expect=3)
    dictated.amend().sweep()
    summary = dictated.summary()
    found = [(c["model"], c["estimate"], c["lost"]) for c in cells(summary)]
    assert found == [("scripted", 1, 1), ("newer [scripted]", 0, 0)]
    assert [r["confirmatory"] for r in summary["hypotheses"][0]["results"]] == [False, False]


@pytest.mark.slow
def test_a_chain_counts_once_and_a_failed_hop_fails_it(study):
    tables = """
        [chain]
        source = "country"
        hops = [{ words = 2 }, { words = 2 }, { words = 2 }]
        [[measures]]
        name = "throughout"
        check = "word_limit"
        hops = "all"
        [[measures]]
        name = "calls"
        value = "turns"
        hops = "all"
    """
    study.configure(f'providers = ["{CLAUDE}"]', tables).write("prompt.md", "{{ previous }}")
    study.script("return {'Canada': '', 'Turkey': 'one too many'}.get(seen.prompt, 'brief')")
    study.stage().sweep(expect=None)
    study("--report")
    summary = json.loads((study / "ledger/summary.json").read_bytes())
    found = {
        m["name"]: (m["cells"][0]["estimate"], m["cells"][0]["n"]) for m in summary["measures"]
    }
    assert (found["word_limit"], found["throughout"]) == ((2 / 3, 3), (1 / 3, 3))
    assert found["calls"] == (7 / 3, 3)
    assert (summary["trials"]["counted"], summary["trials"]["pending"]) == (9, 0)


@pytest.mark.slow
def test_a_lost_hop_loses_its_chain_and_holds_up_no_verdict(dictated):
    tables = """
        [chain]
        source = "expected"
        hops = [{}, {}, { words = 1 }]
        [[measures]]
        name = "throughout"
        check = "word_limit"
        hops = "all"
        [[hypotheses]]
        name = "H"
        measure = "throughout"
        test = "observed"
        at_least = 1
        label = "confirmatory"
    """
    dictated.design([YES, YES], tables=tables).write("prompt.md", "{{ hop }} {{ previous }}")
    dictated.write("cases.json", '[{"id": "a", "expected": "yes"}, {"id": "b", "expected": "no"}]')
    summary = dictated.script(
        "return 'SLOW' if seen.prompt == '2 no' else seen.prompt[2:]"
    ).finish()
    assert (summary["trials"]["lost_by_status"], summary["trials"]["pending"]) == (
        {"timeout": 2},
        0,
    )
    [result] = summary["hypotheses"][0]["results"]
    assert (result["verdict"], result["robust_to_losses"]) == ("supported", False)
    assert "1 lost chain could change the verdict" in dictated("--report").out
    assert (dictated / "ledger/report.html").read_text().count('"standing":"lost"') == 1  # a chain


@pytest.mark.slow
def test_a_joint_measure_is_unknown_until_a_later_check_has_graded(dictated):
    dictated.design([YES]).finish()
    tables = """
        [[checks]]
        name = "later"
        kind = "equals"
        column = "id"
        [[measures]]
        name = "joint"
        all_of = ["correct", "later"]
    """
    [cell] = cells(dictated.configure(tables=tables).amend().summary(), "joint")
    assert (cell["estimate"], cell["unknown"]) == (None, 1)
    dictated("regrade")
    assert cells(dictated.summary(), "joint (regraded)")[0]["estimate"] == 0


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('name = "m"\ncheck = "corect"', "measures[1].check: unknown name 'corect'; did you mean"),
        ('name = "correct"\ntags = ["hrad"]', "measures[1].tags: unknown name"),
        ('name = "m"\nall_of = ["m"]', "declare m above"),
        ('name = "m"\ncheck = "correct"\nvalue = "turns"', "only one of"),
        ('name = "correct"\nhops = "all"', "no [chain]"),
    ],
)
def test_a_measure_must_name_real_things(dictated, table, message):
    dictated.design([YES], tables=f"[[measures]]\n{table}")
    assert message in dictated("plan", expect=2).err
