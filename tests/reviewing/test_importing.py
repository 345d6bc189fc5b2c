"""What an import says of a file, and how the report shows rulings."""

import json
import re

import pytest
from reviewing.rubrics import Paired

from browser import chromium, opened

pytestmark = pytest.mark.slow


def filled(study, *options, **changes):
    return [row | dict(study.PASS) | changes for row in study.rows(*options)]


def imported(study):
    return [json.loads((study / path).read_text())["content"] for path in study.added("review")]


def page_text(study):
    study.summary()
    return " ".join(re.sub("<[^>]+>", " ", (study / "ledger/report.html").read_text()).split())


def test_nothing_that_a_person_wrote_is_dropped_in_silence(reviewed):
    rows = [row | {"Notes": "", "Mood": ""} for row in reviewed.rows()]
    rows[0] |= dict(reviewed.PASS) | {"Notes": "kept with it", "Mood": "tired"}
    rows[1]["note"] = "I cannot tell"
    rows[2] |= {"packet": "", "note": "About nothing"}
    said = " ".join(reviewed.hand_in(rows).err.split())
    assert imported(reviewed)[0]["verdicts"][0]["note"] == "kept with it"
    assert re.search(r"row 4\b.*'About nothing'", said) and "'mood'" in said
    assert "Kept" not in reviewed.hand_in(rows).out and len(imported(reviewed)) == 1
    assert re.search(r"left unjudged Ada, on \S+ : &ldquo;I cannot tell", page_text(reviewed))
    assert reviewed.phase()["packets"]["final"] <= 1
    later = "".join(row["questions"] for row in reviewed.rows("--adjudicate", "--all"))
    assert "left it unjudged: I cannot tell" in later
    assert "I cannot tell" not in reviewed.sheet().read_text()


@pytest.mark.parametrize(
    ("name", "note"),
    [("Ana", ""), ("A. Sílva", ""), ("Grace", "It reads well, though it is curt.")],
)
def test_one_persons_verdicts_are_refused_under_a_second_name(reviewed, name, note):
    rows = filled(reviewed, note=note)
    reviewed.hand_in(rows[:4], by="Ana Silva")
    error = reviewed.hand_in(rows[::-1], by=name, expect=None).err
    assert "would make one reader count as two" in error and len(imported(reviewed)) == 1
    reviewed.hand_in(rows, "--why", "They are sisters.", by=name)
    assert "They are sisters." in page_text(reviewed)


def test_a_withdrawn_import_stays_on_the_record_and_counts_in_no_figure(reviewed):
    rows = filled(reviewed)
    reviewed.hand_in(rows[:3], by="Ana Silva")
    before = reviewed.phase()
    said = reviewed.hand_in(rows[3:], by="Ana")
    assert "now count as two readers" in said.err and "review withdraw 2" in said.err
    assert reviewed.phase() != before
    error = reviewed("review", "withdraw", "7", "--why", "x", expect=2).err
    assert "3 verdicts from Ana Silva" in error
    reviewed("review", "withdraw", "2", "--why", "Ana is Ana Silva.")
    assert "already" in reviewed("review", "withdraw", "2", "--why", "x", expect=None).err
    assert reviewed.phase() == before and len(imported(reviewed)) == 2
    assert "withdrawn Ana is Ana Silva." in page_text(reviewed)
    reviewed("publish", public := reviewed.root.parent / "public.html")
    assert "The author withdrew 1 import" in public.read_text()
    assert "3 added" in reviewed.hand_in(rows[3:], by="Ana Silva").out
    (reviewed / reviewed.added("withdrawal")[0]).unlink()
    assert "withdrawal" in reviewed(expect=1).err


def test_the_status_names_the_review_while_packets_wait_for_people(reviewed, tmp_path):
    def steps(study):
        return [step for step in study("--json").json["next"] if "review sheet" in step]

    (step,) = steps(reviewed)
    assert "--adjudicate" in step and "rule on 1 packet" in step
    reviewed.hand_in(filled(reviewed, "--adjudicate"))
    assert not steps(reviewed)
    people = Paired(tmp_path / "people").letters(cases=3)
    people.edit("study.toml", 'reviewers = ["codex-subscription"]', "").stage().sweep()
    people("--report")
    assert (
        people("--json")
        .json["next"][0]
        .startswith("harness review sheet  # for a person to judge 3")
    )
    people.hand_in([row | {"preferred": "tie"} for row in people.rows()])
    assert not steps(people)


def test_one_person_is_one_reader_and_one_file_under_two_names_is_pointed_out(reviewed):
    rows = filled(reviewed)
    reviewed.hand_in(rows[:3], by="Dr Lee")
    assert "From Dr Lee: 3 added, 3 already" in reviewed.hand_in(rows, by="dr. lee").out
    assert "imported before, from Dr Lee" in reviewed.hand_in(rows, by="Ada").err
    assert [each["person"] for each in imported(reviewed)] == ["Dr Lee", "Dr Lee", "Ada"]
    assert "same file was imported from Ada and Dr Lee" in page_text(reviewed)


def test_a_ruling_is_not_shown_as_agreement(reviewed):
    (row,) = reviewed.rows("--adjudicate")
    assert row["questions"].startswith("You need only answer rude.")
    reviewed.hand_in([row | {"rude": "no"}])
    assert imported(reviewed)[0]["verdicts"][0]["answers"] == dict(reviewed.PASS)
    assert "0 added, 1 already" in reviewed.hand_in([row | {"rude": "no"}]).out
    ruled = reviewed.phase()["cells"][0]["ruled"]
    assert (ruled["review_pass"], ruled["clear"]) == ({"yes": 1, "no": 0}, {"yes": 0, "no": 0})
    text = page_text(reviewed)
    assert re.search("2 ?/3 1 ruled, 1 agreed", text) and "Agreed pass" not in text


def test_when_rulings_differ_the_next_step_is_named(reviewed):
    (row,) = filled(reviewed, "--adjudicate")
    assert not reviewed.hand_in([row]).err
    reviewed.hand_in([row | {"rude": "yes"}], by="Grace")
    third = reviewed.hand_in([row | {"note": "I side with Ada"}], by="Edsger").err
    sheet = reviewed("review", "sheet", "--adjudicate", "--out", reviewed.root.parent / "s.csv").err
    for said in (third, sheet):
        assert "Ada, Edsger, Grace" in said and "--why" in said
    assert "must import a new ruling with --why" in page_text(reviewed)
    assert not reviewed.hand_in([row | {"note": "So be it"}], "--why", "we met", by="Grace").err
    assert reviewed.phase()["packets"]["disputed"] == 0


def test_every_bad_row_is_named_at_once(reviewed):
    rows = filled(reviewed)
    rows[0] |= {"rude": "maybe", "clear": "7"}
    rows[4] |= {"role": "judge"}
    error = reviewed.hand_in(rows, expect=2).err
    assert all(part in error for part in ("2 rows", "'maybe'", "'7'", "role must be"))
    renamed = [{name.replace("rude", "rood"): cell for name, cell in rows[1].items()}]
    assert "the column 'rude' is missing" in reviewed.hand_in(renamed, expect=2).err


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "packet,role\n"), ("a.csv", ""), ("a.pdf", "%PDF"), ("a.json", "[1]")],
)
def test_errors_about_a_sheet_do_not_speak_of_cases(reviewed, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    error = reviewed("review", "import", tmp_path / name, "--by", "Ada", expect=2).err
    assert name in error and not re.search(r"\bcases?\b", error)


@pytest.mark.browser
def test_every_dispute_is_listed_and_no_kappa_is_minus_zero(unrun):
    """Of 121 pairs, Ada and Grace agree on 18, which is a hair fewer than chance gives."""
    unrun.letters(cases=121).edit("study.toml", 'reviewers = ["codex-subscription"]', "")
    unrun.stage().sweep()
    rows = unrun.rows()
    new = ["first" if "friend" in row["first_answer"] else "second" for row in rows]
    for name, wins in (("Ada", range(11)), ("Grace", {*range(121)} - {0, *range(11, 19)})):
        said = (new[n] if n in wins else "tie" for n in range(121))
        unrun.hand_in([r | {"preferred": s} for r, s in zip(rows, said, strict=True)], by=name)
    phase = unrun.phase()
    assert -0.005 < phase["agreement"][0]["kappa"] < 0
    page = (unrun / "ledger/report.html").read_text()
    assert page.count('<details class="dispute"') == phase["packets"]["disputed"] == 103
    assert ">0.00<" in page and ">-0.00<" not in page
    with chromium() as browser:
        for width in (1200, 390):
            with opened(browser, unrun / "ledger/report.html", width) as shown:
                shown.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
                assert shown.locator(".dispute:visible").count() == 103
                assert shown.get_by_text("0.00", exact=True).first.is_visible()
