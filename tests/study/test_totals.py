"""A table's last rows are no cases if they sum up the others."""

import pytest

from studies import Study

STUDY = 'name = "s"\ncases = "cases.csv"\nprompt = "prompt.md"\nproviders = ["claude-subscription"]'
NUMBERED = "question,marks\nWhy?,2\nHow?,3\n"
WITH_IDS = "id,question,marks\na,Why?,2\nb,How?,3\n"


def with_cases(tmp_path, table):
    study = Study(tmp_path / "study").write("study.toml", STUDY)
    return study.write("prompt.md", "{{ question }}").write("cases.csv", table)


@pytest.mark.parametrize(
    ("table", "ids"),
    [
        (NUMBERED + "Total,5", ["3"]),
        (NUMBERED + "GRAND TOTAL:,5", ["3"]),
        (NUMBERED + ",5", ["3"]),
        (WITH_IDS + "Total,,5", ["Total"]),
        (WITH_IDS + "Total,,5\nAverage,,2.5", ["Average", "Total"]),
    ],
)
def test_a_total_is_refused_until_it_is_left_out(tmp_path, table, ids):
    study = with_cases(tmp_path, table)
    said = study("freeze", expect=2).err
    assert "looks like a total" in said and f'without_cases = ["{ids[0]}"]' in said
    assert study.configure(f"without_cases = {ids}")("plan", "--json").json["trials"] == 2


@pytest.mark.parametrize(
    "table",
    [
        WITH_IDS + "c,Total,5",
        WITH_IDS + "total,What is the total?,5",
        NUMBERED + "Mean,5",
        NUMBERED + "Total the marks.,5",
    ],
)
def test_a_case_that_only_resembles_one_is_kept(tmp_path, table):
    assert with_cases(tmp_path, table)("plan", "--json").json["trials"] == 3
