"""`harness export --by trial`: counting its rows again gives the summary's figures."""

import csv
import io
import json
import random
from collections import Counter, defaultdict
from statistics import fmean

import pytest
from report.dictated import Dictated
from report.runs import sweep
from reviewing.rubrics import Paired

import harness as api

from studies import CLAUDE, CODEX, Study

pytestmark = pytest.mark.slow

FORMULA = '=HYPERLINK("x")\x1b'
FACTORS = ("phase", "block", "provider", "arm")
# One chain's second hop uses a tool, one keeps no fact, and the reviewers disagree on one.
TELEPHONE = r"""
if "<message>" in seen.prompt:
    if "TOOL" in seen.prompt:
        return harness.ToolCall("shell")
    marks = {"Imani": "TOOL", "Priya": "LOST", "Marta": "BLURRED"}
    found = [mark for name, mark in marks.items() if name in seen.prompt or mark in seen.prompt]
    return " ".join(["Handed on", *found])
verdict = {f"fact_{n}": "kept" for n in range(1, 7)}
if "LOST" in seen.prompt or ("BLURRED" in seen.prompt and "codex" in seen.provider):
    verdict["fact_2"] = "dropped"
flaws = dict.fromkeys(("contradiction", "strengthening", "invented_action"), "no")
return verdict | flaws | {"useful": 3, "right_decision": "yes", "note": "=1+1"}
"""


def table(study):
    return list(csv.DictReader(io.StringIO(study("export", "--by", "trial").out, newline="")))


def recount(rows, summary):
    """With no more than a spreadsheet's pivot table. Gives how many figures it checked."""
    standings = Counter(row["standing"] for row in rows)
    trials = summary["trials"]
    assert len(rows) == trials["planned"]
    assert standings == +Counter({k: trials[k] for k in ("counted", "lost", "pending")})
    assert Counter(r["status"] for r in rows if r["standing"] == "lost") == trials["lost_by_status"]
    cells = [(each["name"], cell) for each in summary["measures"] for cell in each["cells"]]
    for name, cell in cells:
        by_case = defaultdict(list)
        for row in rows:
            if all(row[f] == (cell[f] or "") for f in FACTORS) and row[f"measure.{name}"]:
                assert row["model_group"] == cell["model"]
                by_case[row["case"]].append(float(row[f"measure.{name}"]))
        assert (len(by_case), sum(map(len, by_case.values()))) == (cell["n"], cell["counted"])
        if by_case:
            assert fmean(map(fmean, by_case.values())) == pytest.approx(cell["estimate"])
    return sum(bool(cell["n"]) for _, cell in cells)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Seeded answers of every fate, with repeats, a control, an unrun phase and a regrade."""
    draw, fates = random.Random(3), ["yes", "yes indeed", "no", "TOOL", "SLOW"]
    replies = [{arm: draw.choices(fates, k=2) for arm in "ab"} for _ in range(6)]
    tables = f"""
        [provider.{CLAUDE}]\nclient = "claude"\neffort = "low"
        [phases]\nmain = {{}}\nlater = {{ repeats = 1 }}
        [[measures]]\nname = "length"\nvalue = "words"
        [[measures]]\nname = "hard"\ncheck = "correct"\ntags = ["hard"]
    """
    study = Dictated(tmp_path_factory.mktemp("mixed") / "study")
    keys, tags = 'repeats = 2\ncontrols = ["c0"]', {1: "long, hard", 2: "hard"}
    study.design([{"a": ["yes"], "b": ["yes"]}, *replies], keys, tables, tags=tags)
    cases = [case | {"-note": FORMULA} for case in json.loads((study / "cases.json").read_text())]
    sweep(study.write("cases.json", json.dumps(cases)).stage(), "--phase", "main")
    study.edit("study.toml", '"contains"', '"equals"').amend()("regrade")
    return study


def test_the_rows_give_the_summarys_figures(mixed):
    rows = table(mixed)
    assert recount(rows, mixed.summary()) == 10
    assert {row["status"] for row in rows} == {"accepted", "tool-use", "timeout", ""}
    controls = [row for row in rows if row["kind"] == "control" and row["attempt"]]
    assert {(row["check.correct"], row["measure.correct"]) for row in controls} == {("True", "")}


def test_a_row_has_its_case_its_effort_and_its_times(mixed):
    row = next(row for row in table(mixed) if row["trial"] == "c1+a")
    receipt = mixed.read("receipt", trial="c1+a")
    assert (row["case.expected"], row["tags"], row["effort"]) == ("yes", "hard long", "low")
    assert row["started_at"] == receipt["started_at"]
    assert int(row["elapsed_ms"]) == receipt["timings"]["elapsed_ms"]


def test_a_cases_text_stays_text_in_csv_and_exact_in_json(mixed):
    note = next(name for name in table(mixed)[0] if name.endswith("note"))
    assert {row[note] for row in table(mixed)} == {'\'=HYPERLINK("x")\\x1b'}
    lines = mixed("export", "--by", "trial", "--format", "jsonl").out.splitlines()
    rows = api.Study(mixed.root).export(by="trial")
    assert rows == [*map(json.loads, lines)] == mixed("export", "--by", "trial", "--json").json
    assert {row[note] for row in rows} == {FORMULA}
    assert api.Study(mixed.root).export() == mixed("export", "--json").json
    with pytest.raises(api.InputError, match="'attempt' or 'trial'"):
        api.Study(mixed.root).export(by="case")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_telephones_endpoint_and_each_readers_verdict_come_out(tmp_path):
    study = Study(tmp_path / "study").init("telephone").script(TELEPHONE)
    study.edit("study.toml", ", { words = 80 }, { words = 60 }", "")
    study.edit("study.toml", '{ tags = ["pilot"] }', '{ tags = ["pilot"], arms = ["prose"] }')
    study.edit("study.toml", 'prompt = "prompt.md"', 'prompt = "prompt.md"\nvariables.rules = ""')
    opened = api.Study(study.stage().root)
    opened.sweep(study.digest, phases="pilot")
    assert opened.review_run(study.digest).statuses == {"accepted": 20}
    rows = table(study)
    assert recount(rows, opened.report()) == 11
    ends = [row for row in rows if (row["phase"], row["hop"]) == ("pilot", "3")]
    columns = "status", "attempts", "measure.review_pass", "review.review_pass"
    columns += tuple(f"verdict.{name}.fact_2" for name in (CLAUDE, CODEX))
    assert sorted(tuple(map(row.get, columns)) for row in ends) == [
        ("accepted", "1", "0", "", "kept", "dropped"),
        ("accepted", "1", "0", "0", "dropped", "dropped"),
        ("accepted", "1", "1", "1", "kept", "kept"),
        ("tool-use", "0", "0", "0", "", ""),
    ]
    (disputed,) = (row for row in rows if row["disputed"])
    assert "review_pass" in disputed["disputed"].split("; ")
    assert disputed[f"verdict.{CLAUDE}.note"] == "'=1+1"

    sheet = opened.review_sheet(tmp_path / "sheet.csv", adjudicate=True)
    packets = list(csv.DictReader(io.StringIO(sheet.file.read_bytes().decode("utf-8-sig"))))
    said = {key.split(".")[2]: value for key, value in disputed.items() if f"t.{CLAUDE}." in key}
    with sheet.file.open("w", newline="") as out:
        writer = csv.DictWriter(out, packets[0])
        writer.writeheader()
        writer.writerows(row | said for row in packets)
    assert opened.review_import(sheet.file, by="Ada").added == sheet.packets == 3
    rows = table(study)
    recount(rows, opened.report(supersede=True))
    (ruled,) = (row for row in rows if row["trial"] == disputed["trial"])
    assert (ruled["measure.review_pass"], ruled["ruling.Ada.fact_2"]) == ("1", "kept")


def test_a_pairs_verdict_names_the_arm_on_both_of_its_rows(tmp_path):
    study = Paired(tmp_path / "study").letters().stage()
    study.sweep("--case", "c0", "--case", "c11")
    study.review()
    rows = table(study)
    assert recount(rows, study.summary()) == 2
    said = {
        row["trial"]: (row["measure.preferred"], row[f"verdict.{CODEX}.preferred"])
        for row in rows
        if row["attempt"]
    }
    won, tied = {"c0+new": ("1", "new"), "c0+old": ("0", "new")}, ("0", "tie")
    assert said == won | {"c11+new": tied, "c11+old": tied}
    assert "each pair in both orders" in study("methods").out
