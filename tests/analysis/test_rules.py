import json
import os
import re
import shutil

import pytest
from pytest import approx
from report.dictated import LOSS, NO, TIE, WIN, YES

from harness.report import wording
from harness.report.report import Report

from releases import ROOT
from studies import CLAUDE, CODEX, Study

RULES = '[rules]\ncompare = ["a", "b"]\n'
BOTH = {"a": YES, "b": YES}


def check(name):
    return f'[[checks]]\nname = "{name}"\nkind = "contains"\nvalue = "{name}"\n'


def rows(summary):
    return {row["name"]: row for row in summary["rules"]}


def grade(played, marks):
    """Attempt every trial. `marks` gives its checks, from its case's number, arm and repeat."""
    for t in played.frozen.trials.values():
        played.attempt(t.id, t.provider, checks=marks(int(t.case[1:]), t.arm, t.repeat))
    return rows(played.summary())


def said(played):
    row = Report(played.record()).summary.rules[0]
    remarks = map("".join, wording.rules.remarks(row, "trial"))
    return " ".join((wording.rules.finding(row), *remarks))


@pytest.mark.parametrize(
    ("replies", "finding"),
    [
        ([WIN] * 20, "works"),
        ([BOTH] * 20, "done-anyway"),
        ([TIE] * 20, "ignored"),
        ([BOTH] * 10 + [WIN] + [TIE] * 9, "unsettled"),
        ([LOSS] * 20, "backfires"),
        ([WIN] * 6, "works"),
        ([WIN] * 5, "never-came-up"),
        ([BOTH] * 10, "unsettled"),
        ([BOTH] * 11, "done-anyway"),
        ([BOTH] * 93 + [WIN] * 7, "works"),
    ],
)
def test_the_check_values_and_their_edges(played, replies, finding):
    [row] = played.design(replies, tables=RULES).finish()["rules"]
    assert (row["name"], row["provider"], row["finding"]) == ("correct", CLAUDE, finding)
    assert (row["cases"], row["post_hoc"]) == (len(replies), None)
    assert (row["needed"] is not None) == (finding == "unsettled")


def test_the_cases_that_it_asks_for_would_settle_a_rule(played):
    played.design([BOTH] * 10 + [WIN] + [TIE] * 9, tables=RULES).finish()
    assert "About 160 cases in all would settle it" in said(played)


def test_no_number_of_cases_is_promised_where_the_arms_are_alike_and_middling(played):
    [row] = played.design([BOTH] * 12 + [TIE] * 8, tables=RULES).finish()["rules"]
    assert (row["finding"], row["needed"]) == ("unsettled", None)
    assert "even thousands of cases would not" in said(played)


def test_each_providers_checks_share_one_alpha(played):
    played.design([WIN] * 6, tables=check("idle") + RULES, providers=(CLAUDE, CODEX))
    grade(played, lambda case, arm, repeat: {"correct": arm == "a", "idle": case < 3})
    found = [row for row in played.summary()["rules"] if row["name"] == "correct"]
    assert [row["provider"] for row in found] == [CLAUDE, CODEX]
    for row in found:
        assert (row["p"], row["p_adjusted"]) == approx((1 / 32, 1 / 16))
        assert row["finding"] == "unsettled"


def test_a_check_counts_only_where_it_applies_in_both_arms(played):
    played.design([WIN] * 12, tables=RULES)
    applies = {"a": range(9), "b": range(4, 12)}
    marks = lambda case, arm, _: {"correct": arm == "a" if case in applies[arm] else None}  # noqa: E731
    row = grade(played, marks)["correct"]
    assert (row["finding"], row["cases"]) == ("never-came-up", 5)
    assert [(side["applied_in"], side["n"]) for side in row["sides"]] == [(9, 5), (8, 5)]
    assert "It applied in 9 cases in “a”, 8 in “b”, and 5 in both." in said(played)


def test_a_case_gives_each_arm_as_many_repeats_whichever_they_are(played):
    played.design([WIN] * 8, "repeats = 3", RULES)

    def marks(case, arm, repeat):
        if arm == "a":
            return {"correct": True if repeat == 3 else None}
        return {"correct": repeat != 3}

    row = grade(played, marks)["correct"]
    assert (row["cases"], row["p"]) == (8, 1)
    assert [side["estimate"] for side in row["sides"]] == [1, 1]


def test_clusters_are_the_units_of_the_test(played):
    tags = {n: f"g{n % 3}" for n in range(12)}
    [row] = played.design([WIN] * 12, 'cluster = "tags"', RULES, tags=tags).finish()["rules"]
    assert (row["finding"], row["cases"], row["unit"]) == ("unsettled", 12, "cluster")
    assert row["p"] == approx(1 / 4)


def test_a_rule_that_is_still_to_be_run_has_not_failed_to_come_up(played):
    [row] = played.design([WIN] * 8, tables=RULES).answer(most=4).summary()["rules"]
    assert (row["finding"], row["pending"]) == ("unsettled", 12)
    assert said(played).startswith("Interim: unsettled")


@pytest.mark.parametrize(("wins", "holds"), [(6, False), (12, True)])
def test_a_finding_says_whether_losses_could_change_it(played, wins, holds):
    played.design([WIN] * wins + [{"a": ["SLOW"], "b": YES}], tables=RULES)
    [row] = played.finish()["rules"]
    assert (row["finding"], row["lost"], row["robust_to_losses"]) == ("works", 1, holds)
    assert ("Works, but lost trials could change that" in said(played)) is not holds


def test_checks_narrows_the_table(played):
    played.design([WIN] * 6, tables=check("idle") + RULES + 'checks = ["correct"]')
    found = grade(played, lambda case, arm, repeat: {"correct": arm == "a", "idle": True})
    assert {name: row["finding"] for name, row in found.items()} == {"correct": "works"}


def labelled(played):
    return {n: (r["finding"], r["post_hoc"]) for n, r in rows(played.summary()).items()}


def test_a_table_that_came_after_the_answers_is_post_hoc(played):
    played.design([WIN] * 6).finish()
    played.design([WIN] * 6, tables=RULES).amended()
    assert labelled(played) == {"correct": ("works", "added")}


def test_a_table_that_came_before_the_answers_is_not(played):
    assert played.design([WIN] * 6).frozen
    played.design([WIN] * 6, tables=RULES).amended().answer()
    assert labelled(played) == {"correct": ("works", None)}


def test_narrowing_a_table_afterwards_cannot_replace_its_finding(played):
    played.design([WIN] * 6, tables=check("idle") + RULES)
    grade(played, lambda case, arm, repeat: {"correct": arm == "a", "idle": case < 3})
    played.design([WIN] * 6, tables=check("idle") + RULES + 'checks = ["correct"]').amended()
    assert labelled(played) == {
        "correct": ("unsettled", None),
        "idle": ("unsettled", None),
        "correct (amended)": ("works", "changed"),
    }


def test_nor_can_adding_cases_or_dropping_the_table(played):
    played.design([WIN] * 5, tables=RULES).finish()
    played.design([WIN] * 7, tables=RULES).amended().answer()
    registered = {"correct": ("never-came-up", None)}
    assert labelled(played) == registered | {"correct (amended)": ("works", "changed")}
    played.design([WIN] * 7).amended()
    assert labelled(played) == registered


def test_a_later_check_gets_its_row_from_a_regrade(dictated):
    replies = [{"a": ["yes tidy"], "b": NO}] * 8
    dictated.design(replies, tables=RULES).finish()
    dictated.design(replies, tables=check("tidy") + RULES).amend()
    assert labelled(dictated) == {"correct": ("works", None), "tidy": ("unsettled", "added")}
    assert "16 trials could not be judged" in " ".join(dictated("--report").out.split())
    dictated("regrade")
    assert labelled(dictated)["tidy (regraded)"] == ("works", "regraded")
    assert "tidy" not in labelled(dictated)
    assert "Rules [post hoc]" in dictated("--report").out
    assert "A post hoc table of rules compared" in dictated("methods").out
    assert "post hoc</span>" in (dictated / "ledger/report.html").read_text()


def test_every_output_speaks_of_the_rules(dictated, tmp_path):
    dictated.design([WIN] * 7 + [BOTH], tables=RULES).finish()
    lines = [line.split() for line in dictated("--report").out.splitlines()]
    assert ["correct", "works", "100%", "of", "8", "12%", "of", "8", "0.0156", "c0+b"] in lines
    assert "correct FAILED" in " ".join(dictated("show", f"{CLAUDE}/c0+b").out.split())
    assert "compares “a” with “b” on “correct”" in dictated("registration").out
    assert "Holm's correction over each provider's checks" in dictated("methods").out
    (tmp_path / "paper.md").write_text('It {{ rule("correct").finding }}.')
    assert dictated("render", tmp_path / "paper.md").out.endswith("It works.")
    exported = dictated("export", "--by", "trial", "--format", "jsonl").out.splitlines()
    assert sum(json.loads(line)["check.correct"] for line in exported) == 9
    dictated("--check-report")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ('[rules]\ncompare = ["a"]', "rules: compare takes two different arms"),
        ('[rules]\ncompare = ["a", "c"]', "rules.compare: unknown name 'c'"),
        ("[rules]", "rules: the key 'compare' is missing"),
        (RULES + 'checks = ["corect"]', "rules.checks: unknown name 'corect'; did you mean"),
        (RULES + "checks = []", "rules: the table would have no row"),
        (RULES + 'phase = "pilot"', "rules.phase: unknown name 'pilot'"),
        (RULES + '[phases.main]\narms = ["a"]', "rules.compare: no provider takes the same case"),
        (RULES + '[[measures]]\nname = "correct"\ncount = "failed"', "rules: the measure correct"),
    ],
)
def test_a_mistake_names_its_place(dictated, tables, message):
    assert message in dictated.design([WIN] * 3, tables=tables)("plan", expect=2).err


@pytest.mark.slow
def test_the_manuals_examples_can_be_planned(tmp_path):
    *notes, cheaper = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/rules.md").read_text())
    study = Study(tmp_path / "study").init("agent")
    study.env["PATH"] = os.defpath
    for task in sorted((study / "tasks").glob("[a-z]*"))[1:]:
        shutil.rmtree(task)
    agent = '\n[agent]\ntest = "python3 run_tests.py"\nreport = "report.xml"\n'
    arms = '[arms.without]\n[arms.with]\noverlay = "arms/with"\n'
    study.write("study.toml", f'name = "notes"\n{agent}{arms}{"".join(notes)}')
    assert study("plan", "--json").json["reach"] == (
        "With 1 task, this study cannot be expected to show what any rule does, or any change in "
        "tokens."
    )
    study.write("study.toml", f'name = "cheaper"\n{cheaper}{agent}')
    planned = study("plan", "--json").json["power"]
    assert [row["hypothesis"] for row in planned] == ["good-enough", "saves"]
