"""`harness compare`: has the model got worse?"""

import random
import shutil
from pathlib import Path
from unittest import mock

import pytest
from report.dictated import Dictated, hypothesis
from report.runs import always_right, compare, compared, failing, inputs_of, sweep
from scipy.stats import binomtest

import harness as api
from harness.analysis import statistics
from harness.analysis.change import change, decide
from harness.analysis.measures import Definition, Sample
from harness.study.checks.check import Check
from harness.study.design import LATEST, Design
from harness.study.grade import Grade
from harness.study.grid import Trial
from harness.study.hypotheses import Measure

from browser import opened
from standin import answers, stand_in
from studies import CLAUDE, Study

pytestmark = pytest.mark.slow

RECORDS = Path(__file__).parents[1] / "records"
MARKUP = "<img src=x onerror=alert(1)>"
TOOL = api.ToolCall("shell")
MEASURES = """
[[measures]]
name = "wrong"
check = "correct"
count = "failed"
[[measures]]
name = "length"
value = "words"
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Of 20 cases, January fails the first. June fails nine others, and May loses those nine."""
    top = tmp_path_factory.mktemp("runs")
    tested = hypothesis(test="bound", compare=[], at_least=0.7)
    january = always_right(top / "january", 20, f'question = "{MARKUP}"', MEASURES + tested)
    may, june = (inputs_of(january, top / name).stage() for name in ("may", "june"))
    sweep(january.stage(), **failing([0]))("--report")
    sweep(may, **failing(range(1, 10), "SLOW"))
    return january, may, sweep(june, **failing(range(1, 10)))


def changes(comparison):
    return {each["measure"]: each for each in comparison["changes"]}


def test_a_fall_is_tested_by_case_and_called_worse(runs):
    january, _, june = runs
    found = compared(january, june)
    correct = changes(found)["correct"]
    assert (correct["before"]["events"], correct["after"]["events"]) == (19, 11)
    assert correct["p"] == pytest.approx(binomtest(1, 10).pvalue)
    expected = statistics.bounded_mean([1] + [-1] * 9 + [0] * 10, -1, 1)
    assert (correct["estimate"], correct["low"], correct["high"]) == pytest.approx(expected)
    moved = {unit["name"]: unit["change"] for unit in correct["units"] if unit["change"]}
    assert moved == {"c0": 1} | {f"c{n}": -1 for n in range(1, 10)}
    assert [run["hypotheses"][0]["results"][0]["verdict"] for run in found["runs"]] == [
        "supported",
        "not-supported",
    ]
    assert [answer["verdict"] for answer in found["answers"]] == ["worse"]
    assert compared(june, january)["answers"] == found["answers"]
    assert found == api.Study(january.root).compare(june.root)


def test_only_the_tested_measure_decides_and_a_length_is_never_worse(runs):
    found = changes(compared(runs[0], runs[2]))
    assert {name: (each["main"], each["better"]) for name, each in found.items()} == {
        "correct": (True, "higher"),
        "wrong": (False, "lower"),
        "length": (False, None),
    }
    assert (found["wrong"]["verdict"], found["length"]["verdict"]) == ("worse", "lower")
    assert found["length"]["p_adjusted"] == pytest.approx(2 * found["length"]["p"])


def test_lost_trials_are_shown_and_never_filled_in(runs):
    january, may, _ = runs
    correct = changes(compared(january, may))["correct"]
    assert (len(correct["units"]), correct["unpaired"]) == (11, 9)
    assert correct["after"]["lost_by_status"] == {"timeout": 9}
    assert (correct["before"]["events"], correct["after"]["events"]) == (10, 11)
    assert (correct["verdict"], correct["robust_to_losses"]) == ("unclear", False)
    said = compare(january, may).out
    assert "may: 9 lost (timeout)" in said
    assert "to may, but lost trials could change that." in said
    assert "does not show that nothing changed" in said


def test_a_rehearsal_is_never_told_as_a_models_result(runs):
    said = compare(*runs).out
    assert said.startswith("REHEARSAL")
    assert f"Worse: the script that stood in for {CLAUDE} did worse in june than in january" in said


@pytest.mark.browser
def test_the_page_is_offline_keeps_text_as_text_and_fits_a_phone(runs, browser, tmp_path):
    compare(*runs, more=["--page", tmp_path / "page.html"])
    with opened(browser, tmp_path / "page.html", width=360) as page:
        assert page.title().startswith("Rehearsal")
        assert MARKUP in page.locator("header").text_content()
        assert page.locator("#answers h3").first.text_content().startswith("Worse")
        page.locator("#changes summary").nth(1).click()
        rows = page.locator("#changes .moved").nth(1).locator("tbody tr").all_inner_texts()
        assert [rows[0].split(), rows[-1].split()] == [["c1", "yes", "no"], ["c0", "no", "yes"]]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert str(tmp_path.parent) not in (tmp_path / "page.html").read_text()
    assert "File exists" in compare(*runs, more=["--page", tmp_path / "page.html"], expect=2).err
    inside = ["--page", runs[2] / "attempts/page.html"]
    assert "part of the record" in compare(*runs, more=inside, expect=2).err


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("prompt.md", "{{ id }}", "Now {{ id }}", "prompt.md differs"),
        ("cases.json", '"yes"', '"si"', "cases.json differs"),
        (
            "study.toml",
            "\ncases",
            "\nrepeats = 2\ncases",
            "study.toml: repeats is 1 in january, and 2",
        ),
        ("study.toml", '"contains"', '"equals"', 'checks[1].kind is "contains" in january, and "e'),
        (
            "study.toml",
            "[[checks]]",
            f'[provider.{CLAUDE}]\nclient = "codex"\nmodel = "x"\n[[checks]]',
            f'provider.{CLAUDE}.client is "claude" in january, and "codex" in other',
        ),
    ],
)
def test_another_design_is_refused_by_its_difference(runs, tmp_path, file, old, new, named):
    other = inputs_of(runs[0], tmp_path / "other").edit(file, old, new).stage()
    assert named in compare(runs[0], other, expect=3).err


def test_a_new_name_a_comment_and_line_endings_make_no_other_design(runs, tmp_path):
    other = inputs_of(runs[0], tmp_path / "other").configure('name = "again"  # mine\nrepeats = 1')
    other.write("study.py", (other / "study.py").read_bytes().replace(b"\n", b"\r\n")).stage()
    assert "other has no answers" in compare(runs[0], other, expect=3).err
    (answer,) = compared(runs[0], sweep(other, "--max-calls", "3"))["answers"]
    assert answer["headline"].startswith("So far, too few cases")


def test_a_run_is_not_compared_with_itself_or_a_copy(runs, tmp_path):
    january, _, june = runs
    copy = Study(shutil.copytree(june.root, tmp_path / "copy"))
    assert "january is named twice" in compare(january, january, expect=2).err
    assert "june and copy are copies" in compare(january, june, copy, expect=2).err
    assert "give 2 to 20" in compare(january, expect=2).err
    assert "no study is frozen" in compare(january, Study(tmp_path), expect=2).err


def test_each_record_is_verified_and_the_damaged_one_named(runs, tmp_path):
    copy = Study(shutil.copytree(runs[0].root, tmp_path / "copy"))
    shutil.rmtree(copy / f"attempts/{CLAUDE}/c0")  # its only failure
    assert f"{copy.root}: " in compare(runs[2], copy, expect=1).err


def test_a_pilot_with_another_prompt_and_answers_in_both_runs_are_left_out(tmp_path):
    first = always_right(tmp_path / "first", 3, tables="[phases]\npilot = {}\nmain = {}").stage()
    sweep(first, "--phase", "pilot").edit("prompt.md", "{{ id }}", "Now {{ id }}").amend()
    afresh = sweep(inputs_of(first, tmp_path / "afresh").stage())
    fork = Dictated(shutil.copytree(sweep(first, "--case", "c0").root, tmp_path / "fork"))
    fork.digest = first.digest
    found = compared(sweep(first), afresh)
    assert [(each["phase"], len(each["units"])) for each in found["changes"]] == [("main", 3)]
    assert "3 trials of the phase pilot, in which the two runs sent different" in found["notes"][0]
    found = compared(first, sweep(fork))
    assert [unit["name"] for unit in found["changes"][0]["units"]] == ["c1", "c2"]
    assert "1 trial of the phase main, answered once" in found["notes"][1]


def test_an_amended_check_is_compared_only_by_its_new_grades(tmp_path):
    first = sweep(always_right(tmp_path / "first", 2).stage())
    first.edit("study.toml", '"contains"', '"equals"').amend()
    later = sweep(inputs_of(first, tmp_path / "later").stage())
    assert "`harness regrade`" in compare(first, later, expect=3).err
    first("regrade")
    (correct,) = compared(first, later)["changes"]
    assert (correct["before"]["events"], correct["estimate"]) == (0, 0)


def test_a_corrected_check_is_no_change_in_the_model(tmp_path):
    earlier = Dictated(tmp_path / "earlier").design([[r"\boxed{9,\!500}"]] * 6)
    earlier.edit("study.toml", '"contains"', '"number"').edit("cases.json", '"yes"', '"9500"')
    today = sweep(inputs_of(earlier, tmp_path / "today").stage())
    with mock.patch.object(Design.__init__, "__defaults__", (LATEST._replace(checks=1),)):
        earlier.stage()
    with mock.patch.object(Check, "grade", return_value=Grade(False)):  # as version 1 gave
        assert not any(each["checks"]["correct"]["passed"] for each in sweep(earlier).receipts())
    found = compared(earlier, today)
    (correct,) = found["changes"]
    assert (correct["before"]["events"], correct["after"]["events"]) == (6, 6)
    assert "An earlier version of the built-in checks graded earlier" in found["notes"][0]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_released_record_is_compared_with_its_replication(tmp_path):
    released = Study(shutil.copytree(RECORDS / "half-run", tmp_path / "released"))
    again = Study(api.Study(released.root).replicate(tmp_path / "again").folder)
    again.digest = api.Study(again.root).manifest_sha256
    found = compared(released, sweep(again))
    pairs = {
        each["arm"]: (len(each["units"]), each["before"]["pending"])
        for each in found["changes"]
        if each["main"]
    }
    assert pairs == {"old": (2, 4), "new": (3, 3)}


def test_a_score_falls_to_nothing_when_every_trial_fails(tmp_path):
    first = always_right(tmp_path / "first", 7)
    first.edit("study.py", "asked = ", "@harness.check\ndef half(answer): return 0.5\nasked = ")
    sweep(first.stage())
    later = sweep(inputs_of(first, tmp_path / "later").stage(), **failing(range(7), TOOL))
    half = changes(compared(first, later))["half"]
    assert (half["kind"], half["estimate"], half["verdict"]) == ("mean", -0.5, "worse")
    said = " ".join(compare(first, later).out.split())
    assert half["high"] > 0 and said.count("which is why it still includes 0") == 1


def test_a_template_that_a_release_filled_otherwise_is_not_paired(tmp_path):
    released = Study(shutil.copytree(RECORDS / "first-rules", tmp_path / "released"))
    today = sweep(Study(shutil.copytree(released / "frozen/inputs", tmp_path / "today")).stage())
    assert "sent different prompts" in compare(released, today, expect=3).err


def test_live_runs_name_their_models_and_are_kept_from_rehearsals(study, tmp_path):
    cli = stand_in(study)
    later, rehearsal = (inputs_of(study, tmp_path / name) for name in ("later", "rehearsal"))
    later.env = study.env
    study.freeze().sweep()
    cli.install(answers(model="model-2"), version="2.1.278")
    later.freeze().sweep()
    said = compare(study, later).out
    assert "REHEARSAL" not in said
    assert "The model was model-1 in study, and model-2 in later." in said
    assert "The CLI version was 2.1.358 in study, and 2.1.278 in later." in said
    assert "rehearsal is a rehearsal" in compare(study, sweep(rehearsal.stage()), expect=3).err


def sample(values, cluster=None):
    """`values` has a list for each case, of a span for each repeat or None where it was lost."""
    found = Sample(Definition(Measure("m"), cluster=cluster and "document"))
    for case, spans in enumerate(values):
        for repeat, span in enumerate(spans, 1):
            trial = Trial("p", f"{case}+r{repeat}", str(case), None, repeat, None, "main", None)
            (found.counted if span else found.missing).append(trial)
            (found.spans if span else found.reasons).append(span or "timeout")
    found.clusters = {str(n): str(n // cluster) for n in range(len(values))} if cluster else {}
    return found


YES, NO, EITHER = (1, 1), (0, 0), (0, 1)


def test_repeats_and_clusters_add_no_units():
    repeated = change(sample([[YES] * 9] * 4), sample([[NO] * 9] * 4), seed=0)
    clustered = change(sample([[YES]] * 40, 10), sample([[NO]] * 40, 10), seed=0)
    for found in (repeated, clustered):
        assert (len(found.units), found.p, decide([found])[0].direction) == (4, 0.125, None)


def test_a_repeat_that_one_run_lost_is_dropped_from_both():
    found = change(sample([[YES, NO]] * 8), sample([[YES, None]] * 8), seed=0)
    assert (found.estimate, found.unpaired) == (0, 8)


def test_a_change_that_turns_on_disputes_is_not_clear():
    (found,) = decide([change(sample([[YES]] * 12), sample([[EITHER]] * 12), seed=0)])
    assert (found.direction, found.after.disputed) == (None, 12)
    assert found.high > 0


def test_with_no_change_many_figures_raise_few_alarms():
    draw, alarms = random.Random(1), 0
    for _ in range(60):
        sides = [sample([[draw.choice((YES, NO))] for _ in range(40)]) for _ in range(12)]
        family = [change(*sides[n : n + 2], seed=0) for n in range(0, 12, 2)]
        alarms += any(each.direction for each in decide(family))
    assert alarms <= 4
