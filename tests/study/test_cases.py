"""Which cases a study has: its sample, and the shots that are kept apart from them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import InputError
from harness.study.cases import draw_sample, draw_shots
from harness.study.config import Config, Phase, Shots
from harness.study.grid import identify

from studies import Study


def rows(questions, **more):
    return [("here", {"question": str(each), "answer": "A", **more}) for each in questions]


def shots_and_cases(pool, cases, count, **keys):
    config = Config("s", shots=Shots("pool.csv", count), **keys)
    shots, kept = draw_shots(config, pool, identify(cases), [{"question", "shots"}], [])
    return [each["question"] for each in shots], [each.cells["question"] for each in kept.values()]


def sample(size, **keys):
    return list(draw_sample(Config("s", sample=size, **keys), identify(rows(range(100)))))


def test_a_sample_is_fixed_by_the_seed_and_holds_every_smaller_one():
    assert sample(5) == ["6", "11", "21", "23", "41"]
    assert sample(5, seed=1) != sample(5)
    assert set(sample(5)) < set(sample(6))
    assert sample(5, controls=(1,)) == ["1", *sample(5)]


def test_a_sample_that_cannot_be_drawn_is_refused():
    with pytest.raises(InputError, match="sample is 101, but the table has only 100 cases"):
        sample(101)
    with pytest.raises(InputError, match="names the case 1, which is not in the sample"):
        sample(5, phases={"pilot": Phase(cases=(1,))})


def test_a_sample_is_drawn_before_tags_narrow_it_and_says_so(study):
    cases = "".join(f"c{n},Country,City,{'rare' * (n == 0)} {'odd' * (n % 2)}\n" for n in range(30))
    study.write("cases.csv", f"id,country,expected,tags\n{cases}")
    study.configure("sample = 3", '[phases.main]\ntags = ["odd"]')
    assert "take only 1 of them" in study("plan").err
    error = study.edit("study.toml", '"odd"', '"rare"')("plan", expect=2).err
    assert "the sample has no case tagged rare" in error


questions = st.lists(st.sampled_from(["a b", "A  B", "c", "d", "e", "f", "g"]), min_size=1)


@settings(max_examples=60)
@given(questions, questions, st.integers(1, 3), st.integers(0, 9))
def test_no_shot_is_a_case_and_no_case_goes_needlessly(pool, cases, count, seed):
    def distinct(texts):
        return {" ".join(text.lower().split()) for text in texts}

    try:
        shots, kept = shots_and_cases(rows(pool, answer="B"), rows(cases), count, seed=seed)
    except InputError:
        assert len(distinct(pool) - distinct(cases)) < count
        return
    assert len(distinct(shots)) == count
    assert not distinct(shots) & distinct(kept)
    assert distinct(cases) - distinct(kept) <= distinct(shots)
    if len(distinct(pool) - distinct(cases)) >= count:
        assert kept == cases


def test_a_control_a_named_case_and_a_held_out_case_are_never_shots():
    table = [*rows("abc"), *rows("d", tags="held-out")]
    keys = {"controls": (1,), "phases": {"main": Phase(cases=(2,))}}
    assert shots_and_cases(table, table, 1, **keys) == (["c"], ["a", "b", "d"])
    with pytest.raises(InputError, match=r"shots.count is 2, but only 1 row of"):
        shots_and_cases(table, table, 2, **keys)


def test_shots_with_other_columns_are_refused():
    with pytest.raises(InputError, match="none of the columns of the cases"):
        shots_and_cases([("here", {"q": "a"})], rows("ab"), 1)


@pytest.mark.parametrize(
    ("keys", "tables", "message"),
    [
        ("sample = 0", "", "sample: must be at least 1"),
        ("sample = 0.5", "", "sample: expected a whole number"),
        ('columns = ["a", "A"]', "", "columns: 'a' is listed twice"),
        ('columns = ["a", " "]', "", "columns: a name is blank"),
        ("", '[shots]\ncases = "cases.csv"', "shots: the key 'count' is missing"),
        ("", '[shots]\ncases = "cases.csv"\ncount = 1001', "must be at most 1000"),
        ("", '[shots]\ncases = "lost.csv"\ncount = 1', "shots.cases: there is no file lost.csv"),
        ("", '[shots]\ncases = "cases.csv"\ncount = 1', "shots: no prompt shows them"),
    ],
)
def test_bad_settings_are_named(study, keys, tables, message):
    assert message in study.configure(keys, tables)("plan", expect=2).err


def test_a_file_with_no_header_row_gets_a_hint(study):
    study.write("cases.csv", "Canada,Ottawa\nTurkey,Ankara\n")
    assert "If the file has no header row" in study("plan", expect=2).err


@pytest.mark.slow
def test_a_larger_sample_joins_a_started_phase_with_the_same_shots(tmp_path):
    table = "".join(f'{n},"[""yes"", ""no""]"\n' for n in range(20))
    study = Study(tmp_path / "study").write("cases.csv", f"question,options\n{table}")
    study.write(
        "study.toml",
        """
        name = "shots"
        cases = "cases.csv"
        prompt = "prompt.j2"
        sample = 2
        [shots]
        cases = "cases.csv"
        count = 3
        """,
    )
    study.write(
        "prompt.j2",
        "{% macro ask(question) %}{{ question }}{% endmacro %}{{ options[0] }} "
        "{% for shot in shots %}{{ ask(shot.question) }} {% endfor %}{{ ask(question) }}",
    )
    study.script("return seen.prompt").stage().sweep()
    study.edit("study.toml", "sample = 2", "sample = 17").amend().sweep()
    answers = (study / "attempts").glob("*/*/attempt-01/answer.json")
    sent = [json.loads(path.read_bytes())["text"].split()[1:] for path in answers]
    (shots,) = {tuple(each[:3]) for each in sent}
    assert sorted(map(int, {*shots, *(each[3] for each in sent)})) == list(range(20))
    assert len(sent) == 2 * 17
