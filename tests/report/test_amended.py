"""Whoever holds an earlier digest is told how each hypothesis has changed since."""

import html

import pytest
from report.dictated import WIN, hypothesis

pytestmark = pytest.mark.slow


def test_the_command_the_page_and_the_registration_give_each_before_and_after(dictated):
    tables = hypothesis(side="less", claim="B is <b>better</b>.") + hypothesis("gone")
    first = dictated.design([WIN] * 8, tables=tables + hypothesis("same")).stage().digest
    dictated.edit("study.toml", '"less"', '"greater"').edit("study.toml", '"gone"', '"new"')
    second = dictated.amend().digest
    dictated.amend().sweep()
    dictated("--report")
    texts = [dictated("--manifest-sha256", first, *more).out for more in ((), ("--check-report",))]
    page = (dictated / "ledger/report.html").read_text()
    assert "<b>better</b>" not in page
    for text in (*texts, html.unescape(page), dictated("registration").out.replace("\\", "")):
        before, _, after = text.partition("changed the hypothesis H.")[2].partition("After: ")
        assert "correct is lower for a than for b (confirmatory)" in before
        assert "correct is higher for a than for b (confirmatory)" in after
        assert 'Its side was "less", and became "greater".' in after
        assert "dropped the hypothesis gone" in text and "added the hypothesis new" in text
        assert "the hypothesis same" not in text
    found = dictated("--check-report", "--manifest-sha256", first, "--json").json
    assert [(each["name"], not each["after"]) for each in found["amended_hypotheses"]] == [
        ("H", False),
        ("gone", True),
        ("new", False),
    ]
    assert (
        "1 amendment came after it. No hypothesis changed"
        in dictated("--manifest-sha256", second).out
    )
    assert "came after it" not in dictated("--manifest-sha256", dictated.digest).out


def test_a_changed_measure_changes_the_hypothesis_that_reads_it(dictated):
    first = dictated.design([WIN] * 2, tables=hypothesis()).stage().digest
    dictated.configure(tables='[[measures]]\nname = "correct"\ncount = "failed"').amend()
    said = dictated("--manifest-sha256", first).out
    assert 'Its measure\'s count was "passed", and became "failed".' in said
