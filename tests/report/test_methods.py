"""The registration text and the methods paragraph."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from report.dictated import hypothesis
from report.runs import always_right, failing, sweep

import harness as api

from standin import stand_in
from studies import CLAUDE, Study

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

RECORDS = Path(__file__).parents[1] / "records"
COMMIT, EARLIER = "c" * 40, "e" * 64
LINEAGE = f"""
    [provider.{CLAUDE}]
    client = "claude"
    effort = "low"
    [shots]
    cases = "shots.csv"
    count = 1
    [follows]
    study = "capitals-of-2025"
    manifest_sha256 = "{EARLIER}"
    [sources.atlas]
    repository = "https://example.org/atlas"
    commit = "{COMMIT}"
"""


def test_a_study_is_told_from_its_first_try_to_its_replication(study, tmp_path):
    cli = stand_in(study)
    study.configure('sample = 2\nseed = 7\nprompt = "prompt.j2"', LINEAGE)
    study.write("prompt.j2", "{{ shots[0].country }}: {{ shots[0].expected }}. {{ country }}?")
    study.write("shots.csv", "country,expected\nPeru,Lima\n")
    opened = api.Study(study.root)
    with mock.patch.dict(os.environ, study.env, clear=True):
        tried = opened.try_(count=1)
    assert ([each.text for each in tried.answers], tried.halts) == (["Ottawa"], {})
    registered = study.freeze()("registration").out
    assert opened.manifest_sha256 == study.digest
    study.sweep()
    assert registered == opened.registration()
    assert len(cli.prompts) == 3
    methods = study("methods").out
    assert (methods, methods.count("\n")) == (opened.methods(), 1)
    facts = (
        *(study.digest, "a random sample of 2 (seed 7)", "1 worked example", "at low effort"),
        *("1 exploratory call on 1 case", f"follows capitals-of-2025 (manifest SHA-256 {EARLIER})"),
        f"https://example.org/atlas at commit {COMMIT}",
    )
    assert [fact for fact in facts if fact not in registered or fact not in methods] == []
    assert "it reported model-1 (CLI version 2.1.358)" in methods
    assert "2 planned trials: 2 counted and 0 lost" in methods
    assert "model-1" not in registered
    assert registered.count("If the check gives scores") == 1  # of brief, and not of correct
    assert "a script" not in registered + methods
    again = opened.replicate(tmp_path / "again").registration()
    assert f"replicates a run of capitals (manifest SHA-256 {study.digest})" in again


def test_losses_and_late_changes_are_told_and_a_write_up_can_be_held_to_them(tmp_path):
    tested = hypothesis(test="bound", compare=[], at_least=0.5, claim="It is\nright.")
    study = sweep(
        always_right(tmp_path / "study", 4, tables=tested).stage(), **failing([1], "SLOW")
    )
    study.configure(tables=hypothesis("late", test="observed", compare=[], at_least=0.1)).amend()
    methods = study("methods", "--json").json["text"]
    assert methods.startswith("REHEARSAL")
    assert "was a script that stood in for" in methods
    assert "3 counted and 1 lost (1 timeout)" in methods
    assert "The confirmatory hypothesis H, \u201cIt is right\u201d, was tested" in methods
    for text in (methods, study("registration").out):
        assert "The post hoc hypothesis late" in text
        assert f"{study.digest}), after phase main had begun: \u201cfor a test\u201d." in text
    study.write("paper.j2", "{{ methods() }}\n").write("paper.md", methods.encode()).summary()
    opened = api.Study(study.root)
    assert opened.render(study / "paper.j2", check=study / "paper.md") == methods
    with pytest.raises(api.VerificationError, match="4 counted"):
        opened.render(study / "paper.j2", check=study.edit("paper.md", "3 co", "4 co") / "paper.md")


def test_a_released_chain_is_told_with_its_review_and_its_first_checks(tmp_path):
    chain = Study(shutil.copytree(RECORDS / "chain", tmp_path / "chain"))
    methods = chain("methods").out
    assert "2 arms (ordinary, prose): 4 chains in all" in methods
    assert "word limits of 100, then 60" in methods
    assert "claude-subscription (claude-opus-5-6 [scripted])" in methods
    assert "provisional" in methods
    assert "That changed short after answers were in." in methods


def test_a_dialogue_is_told_with_its_judge_and_its_settings():
    registered = api.Study(RECORDS / "dialogue").registration()
    assert f"up to 2 turns, with the provider {CLAUDE} as a judge" in registered
    assert 'workspace = "read"' in registered


def test_there_is_nothing_to_tell_before_the_freeze(study):
    for command in ("registration", "methods"):
        assert "`harness freeze`" in study(command, expect=2).err


MARKED_UP = [
    '<img src=x onerror="alert(1)"> Is a < b &amp; <!-- c',
    "# [here](javascript:alert(1)) ![seen](https://a.invalid/b) <https://a.invalid>",
    "> *one* __two__ `three` ~~four~~ snake_case back\\<b>slash",
]


@pytest.mark.parametrize("question", MARKED_UP)
def test_the_study_s_own_words_stay_text_in_markdown(study, question):
    study.configure(f"question = {json.dumps(question)}").stage()("--report")
    markdown = MarkdownIt().enable("strikethrough")
    assert f"<li>{escapeHtml(question)}</li>" in markdown.render(study("registration").out)
    study.write("paper.md", "We ask: {{ question }}\n\n{{ registration() }}")
    written = markdown.render(study("render", study / "paper.md").out)
    assert "<img" not in written and "<a " not in written and "<b>" not in written
    assert f"<li>{escapeHtml(question)}</li>" in written
