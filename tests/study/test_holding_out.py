"""`hold_out`, `without_cases` and `cluster = false`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.study.config import Config
from harness.study.grid import HELD_OUT, identify
from harness.study.holding_out import hold_out

from studies import CLAUDE

PILOT_THEN_MAIN = '[phases.pilot]\n[phases.main]\ntags = ["held-out"]'


def with_cases(study, count=12, keys="", tables=""):
    rows = "".join(f"c{n},Country {n},City,doc{n // 3}\n" for n in range(count))
    study.write("cases.csv", f"id,country,expected,document\n{rows}")
    return study.configure(f'providers = ["{CLAUDE}"]\ncontrols = []\n{keys}', tables)


def frozen_cases(study, folder="frozen"):
    return json.loads((study / folder / "derived/cases.json").read_bytes())


def held(study, folder="frozen"):
    return {case["id"] for case in frozen_cases(study, folder) if case.get("tags") == HELD_OUT}


def run_in(study, phase):
    return {r["about"]["case"] for r in study.receipts() if r["about"]["phase"] == phase}


def test_a_pilot_and_the_main_phase_share_no_case_and_no_cluster(study):
    with_cases(study, keys='hold_out = 0.5\ncluster = "document"', tables=PILOT_THEN_MAIN)
    study.stage().sweep()
    pilot, main = run_in(study, "pilot"), run_in(study, "main")
    assert (len(pilot), len(main), main) == (6, 6, held(study))
    documents = {case["id"]: case["document"] for case in frozen_cases(study)}
    assert {documents[c] for c in pilot}.isdisjoint(documents[c] for c in main)


def test_an_amendment_holds_out_only_cases_that_nobody_has_seen(study):
    with_cases(study, 4, tables="[phases.pilot]").stage().sweep()
    study.configure("hold_out = 0.5", '[phases.main]\ntags = ["held-out"]')
    assert "all the cases have been tried, are in a phase" in study("plan", expect=2).err
    assert "asks for 3 cases, and gets 2" in with_cases(study, 6)("plan").err
    assert held(study.amend(), "frozen/amendments/01") == {"c4", "c5"}


def test_a_tried_case_is_not_held_out(study):
    with_cases(study, 4).stage()
    study("try", "--run", "--case", "c0", "--case", "c1")
    study.configure("hold_out = 0.5").amend()
    assert held(study, "frozen/amendments/01") == {"c2", "c3"}


@settings(max_examples=60)
@given(st.integers(2, 30), st.integers(0, 20), st.floats(0.01, 0.99), st.integers(0, 9))
def test_more_cases_keep_the_held_out_held_and_the_piloted_free(count, more, share, seed):
    config = Config("s", hold_out=share, seed=seed)

    def drawn(size, before, used):
        cases = identify(("here", {"tags": "hard"}) for _ in range(size))
        after = hold_out(config, cases, before, used, [])
        assert all("hard" in case.tags for case in after.values())
        return after, {name for name, case in after.items() if HELD_OUT in case.tags}

    first, first_held = drawn(count, {}, ())
    assert 0 < len(first_held) < count and abs(len(first_held) - share * count) < 1
    piloted = first.keys() - first_held
    _, later_held = drawn(count + more, first, piloted)
    assert first_held <= later_held and later_held.isdisjoint(piloted)


def test_cases_are_left_out_of_the_study_or_of_a_phase(study):
    tables = '[phases.pilot]\nwithout_cases = ["c0", "c1"]\n[phases.main]'
    with_cases(study, 4, 'without_cases = ["c1"]', tables).stage().sweep()
    assert run_in(study, "pilot") == {"c2", "c3"}
    assert run_in(study, "main") == {"c0", "c2", "c3"}


def test_a_row_that_is_left_out_keeps_the_numbering_and_is_no_shot(study):
    study.write("cases.csv", "country,expected\nA,a\nB,b\nC,c\nD,d\n")
    study.write("prompt.j2", "{% for shot in shots %}{{ shot.country }}{% endfor %} {{ country }}")
    keys = 'prompt = "prompt.j2"\ncontrols = []\nwithout_cases = [1, 3]'
    study.configure(keys, '[shots]\ncases = "cases.csv"\ncount = 1').freeze()
    (case,) = frozen_cases(study)
    (shot,) = json.loads((study / "frozen/derived/design.json").read_bytes())["shots"]
    assert (case["id"], shot["country"]) in (("2", "D"), ("4", "B"))


@pytest.mark.parametrize(
    ("keys", "tables", "message"),
    [
        ('without_cases = ["c10"]', "", "without_cases: unknown name 'c10'; did you mean 'c1'?"),
        ("", "[phases.main]\nwithout_cases = [9]", "phases.main.without_cases: unknown name '9'"),
        ('without_cases = ["c0", "c1"]', "", "leaves out every case"),
        ('without_cases = ["c0"]', '[phases.main]\ncases = ["c0"]', "named by a block or phase"),
        ("hold_out = 50", "", "hold_out: must be at most 0.99, found 50"),
        ('hold_out = 0.5\ncluster = "document"', "", "it takes two clusters to hold one out"),
        ("cluster = true", "", "cluster: name a column"),
    ],
)
def test_a_slip_is_named(study, keys, tables, message):
    assert message in with_cases(study, 2, keys, tables)("plan", expect=2).err


def test_cases_that_are_stated_to_be_independent_are_counted_one_by_one(study):
    with_cases(study, 6, "cluster = false").stage().sweep()
    (cell,) = study("--report", "--json").json["measures"][0]["cells"]
    assert (cell["unit"], cell["n"]) == ("case", 6)
