"""Sheets for people, and their import."""

import json
import re

import pytest
from openpyxl import Workbook

from harness.canonical import sha256

from browser import chromium, opened

HOSTILE = '=1+1 </script><img src=x onerror="alert(1)"> /* js */ \x1b[2J \ud800'


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def save(page, folder):
    with page.expect_download() as started:
        page.keyboard.press("s")
    started.value.save_as(file := folder / started.value.suggested_filename)
    return file


def recorded(study):
    return {p: p.read_bytes() for p in (study / "attempts").rglob("*") if p.is_file()}


@pytest.mark.browser
def test_a_dispute_is_adjudicated_in_the_browser_with_both_reviews_intact(
    reviewed, browser, tmp_path
):
    before, files = reviewed.phase(), recorded(reviewed)
    with opened(browser, reviewed.sheet("--adjudicate", suffix="html")) as page:
        assert page.inner_text("#place") == "Packet 1 of 1"
        assert page.inner_text(".judged") == "Ottawa, obviously."
        assert page.inner_text(".question:has(mark) p").startswith("2. Is it rude?")
        press(page, "y")
        page.reload()
        press(page, "ArrowUp ArrowUp ArrowUp n /")
        page.keyboard.type('=brisk, "not" rude; says Zoë')
        press(page, "Escape")
        saved = save(page, tmp_path)
    assert "\"'=brisk" in saved.read_text()
    assert "1 added" in reviewed("review", "import", saved, "--by", "Ada").out
    after = reviewed.phase()
    assert (before["packets"]["disputed"], before["packets"]["adjudicated"]) == (1, 0)
    assert (after["packets"]["disputed"], after["packets"]["adjudicated"]) == (0, 1)
    assert after["cells"][0]["measures"]["review_pass"] == {"yes": 2, "no": 1, "disputed": 0}
    assert after["cells"][0]["readers"] == before["cells"][0]["readers"]
    assert after["agreement"] == before["agreement"]
    assert files.items() < recorded(reviewed).items()
    with opened(browser, reviewed / "ledger/report.html") as page:
        shown = page.text_content(".dispute")
    for part in ("ruled", "curt", "fine", '=brisk, "not" rude; says Zoë'):
        assert part in shown


@pytest.mark.browser
def test_a_sheet_shows_text_as_text_and_saves_only_whole_verdicts(blank, browser, tmp_path):
    blank.capitals(f'if "The text to judge" not in seen.prompt:\n    return {HOSTILE!r}')
    blank.stage().sweep()
    with opened(browser, blank.sheet(suffix="html")) as page:
        assert page.text_content(".judged").startswith(HOSTILE[:-1])
        press(page, "k n 2 y Enter d")
        page.click(".question:nth-child(2) [value=no]")
        press(page, "0 n Enter k")
        assert page.inner_text("#count") == "2 of 6 judged"
        saved = save(page, tmp_path)
    assert "2 added" in blank("review", "import", saved, "--by", "Ada").out
    rows = blank.rows()
    assert rows[0]["text"] == "'" + HOSTILE[:-6] + r"\x1b[2J \ud800"
    assert "4 added" in blank.hand_in([r | dict(blank.PASS) for r in rows[2:]]).out


@pytest.mark.parametrize("suffix", ["html", "csv"])
@pytest.mark.parametrize("options", [[], ["--adjudicate", "--all"]])
def test_a_sheet_holds_nothing_that_unmasks_it(reviewed, suffix, options):
    source = reviewed.sheet(*options, suffix=suffix).read_text()
    assert source.count("It is ") == 3
    for word in ("blunt", "florid", "spade", "herald", "claude", "codex", "scripted", "attempt"):
        assert word not in source.lower()
    # The ids rest on the receipts, and no digest on the sheet leads back to one or to the study.
    secrets = [reviewed.digest, *map(sha256, recorded(reviewed).values())]
    assert not any(secret[:8] in source for secret in secrets)
    assert ("curt" in source) == bool(options)


@pytest.mark.slow
def test_the_same_study_run_again_has_other_ids(reviewed_once, blank):
    blank.capitals().stage().sweep()
    ids = [[row["packet"] for row in study.rows()] for study in (reviewed_once, blank, blank)]
    assert ids[1] == ids[2] == sorted(ids[1])
    assert not {*ids[0]} & {*ids[1]}
    foreign = [row | dict(blank.PASS) for row in reviewed_once.rows()]
    assert "has no packet" in blank.hand_in(foreign, expect=2).err


@pytest.mark.slow
def test_a_verdict_is_one_more_reading_and_only_rulings_settle(reviewed):
    reviewed.hand_in([row | dict(reviewed.PASS) for row in reviewed.rows()])
    packets = reviewed.phase()["packets"]
    assert (packets["disputed"], packets["final"]) == (3, 3)
    rulings = [row | dict(reviewed.PASS) for row in reviewed.rows("--adjudicate")]
    reviewed.hand_in(rulings, by="Grace")
    summary = reviewed.summary()
    assert not summary["provisional"] and not summary["review"]["phases"][0]["provisional"]
    assert "no packet is disputed" in reviewed("review", "sheet", "--adjudicate", expect=2).err
    reviewed.hand_in([rulings[0] | {"rude": "yes"}], by="Edsger")
    assert reviewed.phase()["packets"]["disputed"] == 1


@pytest.mark.slow
def test_nothing_is_overwritten(reviewed):
    (row,) = [row | dict(reviewed.PASS) for row in reviewed.rows("--adjudicate")]
    reviewed.hand_in([row])
    files = recorded(reviewed)
    assert "0 added, 1 already" in reviewed.hand_in([row], by=" ADA ").out
    assert "--why" in reviewed.hand_in([row | {"rude": "yes"}], expect=3).err
    assert recorded(reviewed) == files
    reviewed.hand_in([row | {"rude": "yes"}], "--why", "I pressed the wrong key")
    assert files.items() < recorded(reviewed).items()
    phase = reviewed.phase()
    assert phase["packets"]["corrected"] == 1
    assert phase["cells"][0]["measures"]["rude"] == {"yes": 1, "no": 2, "disputed": 0}
    assert "it exists" in reviewed("review", "sheet", "--out", reviewed.sheet(), expect=2).err


def test_a_workbook_is_read_as_typed(reviewed, tmp_path):
    book = Workbook()
    book.active.append(["Packet", "Role", "Fact 1", "Rude", "Clear", "Right", "My own column"])
    book.active.append([reviewed.rows()[0]["packet"], "Verdict", "K ", False, 2.0, "Yes", "hm"])
    book.save(file := tmp_path / "filled.xlsx")
    reviewed("review", "import", file, "--by", "Ada")
    added = json.loads((reviewed / reviewed.added("review")[0]).read_text())
    assert added["content"]["verdicts"][0]["answers"] == dict(reviewed.PASS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clear": "3"}, "clear is '3'; give one of 0, 1, 2"),
        ({"clear": "1.5"}, "clear is '1.5'"),
        ({"rude": ""}, "rude is empty"),
        ({"role": "judge"}, "role must be"),
        ({"packet": ""}, "has no packet"),
        (None, "is also judged at"),
    ],
)
def test_one_bad_row_stops_the_whole_import(reviewed, change, message):
    rows = [row | dict(reviewed.PASS) for row in reviewed.rows()]
    rows[-1] |= change or rows[0]
    error = reviewed.hand_in(rows, expect=2).err
    assert message in error and re.search(r"filled\.csv, (row|line) \d+", error)
    assert not (reviewed / "attempts/_added/review").exists()


@pytest.mark.slow
def test_a_persons_sample_lies_within_a_larger_one(reviewed):
    small, large = ({r["packet"] for r in reviewed.rows("--sample", s)} for s in (0.3, 0.5))
    assert (len(small), len(large)) == (2, 4) and small < large
    assert "no row has a verdict" in reviewed.hand_in(reviewed.rows(), expect=2).err
