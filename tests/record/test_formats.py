"""Records of earlier formats: they verify as the code grows, and their studies go on."""

import json
import shutil
from dataclasses import dataclass, replace
from typing import ClassVar

import msgspec
import pytest
from record.shelf import Shelf

from harness import formats
from harness.api import registry
from harness.record.transcript import Transcript
from harness.report.section import Section
from harness.study import config, design
from harness.study.grade import Grade
from harness.study.hypotheses import Measure

from releases import ROOT
from studies import CLAUDE, Study

SCHEMA = json.loads((ROOT / "docs/format/summary.schema.json").read_bytes())
RECORDS = ROOT / "tests/records"
STORED = [ROOT, *sorted(path.parent for path in RECORDS.glob("**/frozen"))]


def absent(value, schema, path=""):
    """Yield the path of each key that the schema has and the value lacks."""
    if "$ref" in schema:
        yield from absent(value, SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]], path)
    for choice in schema.get("anyOf", ()):
        yield from absent(value, choice, path)
    if isinstance(value, list) and schema.get("items"):
        for each in value:
            yield from absent(each, schema["items"], path)
    if isinstance(value, dict):
        for key, inner in schema.get("properties", {}).items():
            yield from absent(value[key], inner, f"{path}{key}.") if key in value else [path + key]


def copy_of(name, tmp_path):
    return Study(shutil.copytree(RECORDS / name, tmp_path / "study"))


def test_the_table_lists_just_the_keys_that_each_stored_format_lacks():
    lacking = {1: set(), 2: set(), 3: set()}
    for root in STORED:
        summary = json.loads((root / "ledger/summary.json").read_bytes())
        lacking[summary["format"]].update(absent(summary, SCHEMA))
    added = formats.SUMMARY_KEYS_ADDED
    assert lacking[1] - added[3] == added[2]
    assert (lacking[2], lacking[3]) == (added[3], set())


def test_a_summary_may_lack_only_the_keys_of_later_formats():
    assert formats.summary_may_lack(1, "hypotheses.0.results.12.path")
    assert not formats.summary_may_lack(2, "hypotheses.0.results.12.path")
    assert not formats.summary_may_lack(1, "hypotheses.0.results.12.p")


class WiderMeasure(Measure, frozen=True):
    weight: float = 1


class WiderConfig(config.Config, frozen=True):
    measures: tuple[WiderMeasure, ...] = ()


@dataclass
class TasteFigures:
    tasted: int


class TasteSection(Section):
    name = "taste"

    def __init__(self, analysis):
        super().__init__(analysis)
        if analysis.frozen.design.kind(Taste):
            self.figures = TasteFigures(len(analysis.rows))

    def render(self, public):
        return ""


class Taste(design.Kind, frozen=True):
    """A kind of trial that a later release might add."""

    table: ClassVar = "taste"
    scores: ClassVar = ("sweetness",)
    check: str

    @staticmethod
    def section():
        return TasteSection

    def own_checks(self):
        return (self.check,)

    def grade(self, name, design, trial, answer):
        return Grade(0.5)


@pytest.fixture
def grown(monkeypatch):
    monkeypatch.setattr(config, "Measure", WiderMeasure)
    monkeypatch.setattr(design, "Config", WiderConfig)
    wider = replace(registry.REGISTRY, kinds=(*registry.REGISTRY.kinds, Taste))
    monkeypatch.setattr(registry, "REGISTRY", wider)
    monkeypatch.setattr("studies.REGISTRY", wider)


@pytest.mark.slow
@pytest.mark.parametrize("root", STORED, ids=lambda root: root.name if root != ROOT else "top")
def test_a_stored_record_verifies_after_a_measure_gains_a_key_and_a_kind_is_added(grown, root):
    stored = json.loads((root / "ledger/summary.json").read_bytes())
    checked = Study(root)("--check-report", "--json").json
    assert checked["results_sha256"] == stored["results_sha256"]


def test_a_kinds_score_is_reported_as_a_mean(grown, study):
    study.configure(tables='[taste]\ncheck = "sweetness"').stage().sweep()
    summary = study("--report", "--json").json
    (measure,) = (each for each in summary["measures"] if each["name"] == "sweetness")
    assert (measure["kind"], measure["cells"][0]["estimate"]) == ("mean", 0.5)
    assert summary["taste"] == {"tasted": 6}
    assert "weight" not in measure


def test_a_score_that_a_kind_has_not_declared_is_not_taken_for_a_rate(grown, study):
    study.configure(tables='[taste]\ncheck = "saltiness"').stage().run(expect=1)
    assert "saltiness gave a score" in study.read("receipt")["reasons"][0]["detail"]


def test_every_stored_transcript_is_written_back_with_the_same_bytes():
    files = list(RECORDS.glob("**/transcript.json"))
    assert len(files) > 4
    for data in (file.read_bytes() for file in files):
        assert msgspec.convert(json.loads(data), Transcript).as_bytes() == data


@pytest.mark.slow
@pytest.mark.parametrize("name", ["first-rules", "format-2/superseded"])
def test_a_phase_begun_under_the_first_checks_goes_on_under_todays(name, tmp_path):
    """The stored model repeats its prompt, whose `{{ hint }}` opens with a no-break space."""
    study = copy_of(name, tmp_path)
    ran = study("amend", "--why", "a newer harness")
    assert "2 grades changed" in ran.err and "Checks changed" not in ran.err
    study.digest = ran.out.strip()
    assert study.sweep("--json").json["attempts"] == {"accepted": 1}
    assert study.read("receipt", trial="a")["checks"]["correct"]["passed"] is False
    assert "regraded correct passed" in study("show", f"{CLAUDE}/a").out
    assert "had a placeholder left in it" in study("show", f"{CLAUDE}/a").out
    (hypothesis,) = study("--report", "--supersede", "--json").json["hypotheses"]
    (result,) = hypothesis["results"]
    assert (result["confirmatory"], result["estimate"]) == (True, 1)
    page = (study / "ledger/report.html").read_text()
    assert "2 grades changed" in page and "unfilled in the prompt of 1 answer" in page
    study.amend()("--report", "--supersede")
    assert study("--check-report", "--json").json["hypotheses"] == [hypothesis]


@pytest.mark.slow
@pytest.mark.parametrize("has_working_copies", [False, True])
def test_a_half_run_study_of_format_2_goes_on_with_the_reading_that_it_had(
    has_working_copies, tmp_path
):
    study = copy_of("format-2/windows", tmp_path)
    if has_working_copies:
        for name in ("study.toml", "prompt.md", "cases.csv"):
            shutil.copy(study / "frozen/inputs" / name, study.root)
    before = study("--check-report", "--json").json["measures"][0]["cells"]
    assert {cell["arm"]: cell["estimate"] for cell in before} == {"old": 1, "new": 1}
    amended = study("amend", "--why", "a newer harness")
    assert "3 grades changed" in amended.err
    study.digest = amended.out.strip()
    assert study.sweep("--json").json["attempts"] == {"accepted": 6}
    assert all(name.endswith("attempt-01") for name in study.attempts())
    assert "Which “café” charges £0?" in study("plan", "--prompt", "cr%C3%A8me+new").out
    summary = study("--report", "--supersede", "--json").json
    assert summary["question"] == "Does care help at the café?"
    # The old arm says "...the coefficient (h). I cannot choose", which once passed for H.
    assert study.read("receipt", trial="q1+old")["checks"]["correct"]["passed"] is True
    assert "chooses no single letter" in study("show", f"{CLAUDE}/q1+old").out
    after = summary["measures"][0]["cells"]
    assert {cell["arm"]: cell["estimate"] for cell in after} == {"old": 0, "new": 1}
    (result,) = summary["hypotheses"][0]["results"]
    assert (result["confirmatory"], result["verdict"]) == (True, "supported")
    assert result["p"] == pytest.approx(1 / 64)


@pytest.mark.slow
@pytest.mark.parametrize(("trial", "check"), [("a", "plain"), ("b", "correct")])
def test_an_amendment_cannot_replace_a_grade_that_newer_checks_do_not_explain(
    trial, check, tmp_path
):
    study = copy_of("first-rules", tmp_path).amend()
    forged = {f"attempts/{CLAUDE}/{trial}/attempt-01": {check: {"passed": False}}}
    manifest = "frozen/amendments/01/manifest.json"
    Shelf.forge(study, manifest, lambda value: value["amendment"].update(regraded=forged))
    assert "no check of that attempt has a newer rule" in study(expect=1).err
