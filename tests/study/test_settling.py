"""What a freeze settles or asks for: a shared family, and whether cases come in clusters."""

import json
import shutil

import pytest
from report.dictated import TIE, WIN, Dictated, hypothesis, results

from harness.study import settling

from releases import ROOT
from studies import Study

SIX_WINS = [WIN] * 6 + [TIE]
TWO = hypothesis("one") + hypothesis("two", compare=["b", "a"])


@pytest.fixture
def dictated(tmp_path):
    return Dictated(tmp_path / "study")


def test_confirmatory_hypotheses_of_a_phase_share_a_family_unless_they_name_their_own(dictated):
    others = hypothesis("apart", family="own") + hypothesis("loose", label="exploratory")
    others += hypothesis("bound", test="bound", at_least=-0.5) + hypothesis("later", phase="next")
    dictated.design(SIX_WINS, tables="[phases]\nmain = {}\nnext = {}\n" + TWO + others)
    summary = dictated.finish()
    families = {each["name"]: each["family"] for each in summary["hypotheses"] if each["family"]}
    assert families == {"one": "confirmatory", "two": "confirmatory", "apart": "own"}
    adjusted = {name: result["p_adjusted"] for name, result in results(summary).items()}
    assert adjusted == pytest.approx(
        {"one": 1 / 16, "two": 1 / 16, "bound": None}
        | dict.fromkeys(("apart", "loose", "later"), 1 / 32)
    )
    assert results(summary)["one"]["verdict"] == "not-supported"
    assert "Holm's method for the other confirmatory tests" in dictated("registration").out


@pytest.mark.parametrize("calls", [0, 3])
def test_a_study_frozen_with_no_shared_family_goes_on_without_one(dictated, monkeypatch, calls):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(settling, "_phases_with_a_family", lambda *_: ())
        dictated.design(SIX_WINS, tables=TWO).stage()
    if calls:
        dictated.sweep("--max-calls", calls, expect=None)
    dictated.amend().sweep()
    found = results(dictated.summary())
    assert {name: each["verdict"] for name, each in found.items()} == dict.fromkeys(
        ("one", "two"), "supported"
    )


def test_a_hypothesis_added_too_late_does_not_move_the_registered_one(dictated):
    dictated.design(SIX_WINS, tables=hypothesis("one")).stage().sweep()
    dictated.configure(tables=hypothesis("two", side="less")).amend()
    found = results(dictated.summary())
    assert (list(found), found["one"]["p_adjusted"]) == (["one", "two"], pytest.approx(1 / 32))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["half-run", "format-2/sequential", "format-2/pairwise"])
def test_an_amendment_under_this_release_keeps_a_stored_studys_hypotheses(name, tmp_path):
    study = Study(shutil.copytree(ROOT / "tests/records" / name, tmp_path / "study"))
    before = study("--check-report", "--json").json["hypotheses"]
    assert study.amend()("--report", "--supersede", "--json").json["hypotheses"] == before


def with_documents(study, documents, prompt="{{ document }} {{ country }}"):
    text = "The survey lists each province, its rivers, its harvests and the seat of its governor. "
    cases = [
        {"country": f"Country {n}", "expected": "City", "document": f"{text * 2}{document}"}
        for n, document in enumerate(documents)
    ]
    study.write("cases.json", json.dumps(cases)).write("prompt.md", prompt)
    return study.configure('cases = "cases.json"\ncontrols = []')


@pytest.mark.parametrize("answer", ['cluster = "document"', "cluster = false"])
def test_the_freeze_asks_whether_cases_that_share_a_document_are_independent(study, answer):
    with_documents(study, "aabbcd")
    for command in ("plan", "freeze"):
        error = study(command, expect=2).err
        assert "6 cases have only 4 different texts in the column document" in error
        assert 'cluster = "document"' in error and "cluster = false" in error
    study.configure(answer).freeze().edit("study.toml", answer, "")
    assert "cluster = false" in study("amend", "--why", "a slip", expect=2).err


def test_it_asks_of_a_template_too(study):
    with_documents(study, "aabb").write("prompt.j2", "{{ document | upper }} {{ country }}")
    assert "cluster = false" in study.configure('prompt = "prompt.j2"')("freeze", expect=2).err


@pytest.mark.parametrize(
    ("documents", "prompt"),
    [("aaaa", "{{ document }}"), ("aabcde", "{{ document }}"), ("aabb", "{{ expected }}")],
    ids=["all share it", "few share it", "it is not sent"],
)
def test_it_does_not_ask_without_cause(study, documents, prompt):
    assert len(with_documents(study, documents, prompt + " {{ country }}").freeze().digest) == 64


def test_a_study_that_was_never_asked_can_still_be_amended(study, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(settling, "_ask_for_clusters", lambda *_: None)
        first = with_documents(study, "aabb").freeze().digest
    assert study.amend().digest != first
