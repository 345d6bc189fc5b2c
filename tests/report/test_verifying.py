"""A stored record, damaged in one way at a time."""

import hashlib
import json
import os
import random
import shutil
import subprocess

import pytest
from jsonschema import Draft202012Validator

from harness.files import seal

from releases import ROOT
from studies import CLAUDE, CODEX, COMMAND, Study

ATTEMPT = f"attempts/{CLAUDE}/canada/attempt-01"
BINDING = "the latest binding"
KILLED = f"attempts/{CODEX}/turkey/attempt-01"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """It has an amendment, an addition, a killed attempt and a superseded ledger."""
    study = Study(tmp_path_factory.mktemp("original") / "study").init().stage()
    study.run()
    study.run(CODEX, "turkey")
    (study / KILLED / "receipt.json").unlink()
    study("--report")
    study.amend().run(CODEX)
    study("--report", "--supersede")
    return study


@pytest.fixture
def stored(original, tmp_path):
    study = Study(shutil.copytree(original.root, tmp_path / "study"))
    study.digest = original.digest
    return study


def snapshot(study):
    files = (path for path in study.root.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def forge(study, name, change):
    """Alter a sealed file as someone would who knows how seals are made."""
    value = json.loads((study / name).read_bytes())
    del value["seal"]
    change(value)
    study.write(name, seal(value))


def digest(study, name):
    return hashlib.sha256((study / name).read_bytes()).hexdigest()


@pytest.mark.slow
def test_one_changed_byte_in_any_file_is_reported_by_name(stored):
    chance = random.Random(1)
    files = [p for top in ("frozen", "attempts", "ledger") for p in (stored / top).rglob("*")]
    files = sorted(path for path in files if path.is_file())
    assert len(files) >= 35
    for path in files:
        data, name = path.read_bytes(), path.relative_to(stored.root).as_posix()
        for place in (0, chance.randrange(len(data)), len(data) - 1):
            path.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
            command = ["--check-report"] if place else []
            assert f"{name}: " in stored(*command, expect=1).err, (name, place)
        path.write_bytes(data)
    stored("--check-report")


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("frozen/inputs/prompt.md", None),
        ("frozen/amendments/01/manifest.json", None),
        ("frozen/amendments", "names a manifest that this study does not have"),
        (f"{ATTEMPT}/answer.json", None),
        (f"{ATTEMPT}/started.json", None),
        (f"{ATTEMPT}/receipt.json", None),
        (f"{KILLED}/answer.json", None),
        (f"{KILLED}/started.json", None),
        (ATTEMPT, None),
        (BINDING, None),
        ("ledger/history", "the ledger before it"),
        ("ledger/history/0001/results.json", None),
        ("ledger/results.json", None),
    ],
)
def test_what_has_gone_is_named_and_cannot_be_superseded_away(stored, name, named):
    name = stored.added("model")[-1] if name == BINDING else name
    (shutil.rmtree if (stored / name).is_dir() else os.unlink)(stored / name)
    before = snapshot(stored)
    for command in ([], ["--check-report"], ["--report", "--supersede"], ["amend", "--why", "x"]):
        assert (named or name) in stored(*command, expect=1).err
    assert snapshot(stored) == before


@pytest.mark.parametrize(
    "name",
    [
        "frozen/inputs/extra.py",
        f"{ATTEMPT}/extra.json",
        f"{KILLED}/extra.json",
        f"attempts/{CLAUDE}/canada/attempt-03/started.json",
        f"attempts/{CLAUDE}/notes.txt",
        "attempts/_added/model/0009.json",
    ],
)
def test_a_file_that_does_not_belong_is_named(stored, name):
    assert name.removesuffix("/started.json") in stored.write(name, "{}")(expect=1).err


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (ATTEMPT, f"attempts/{CLAUDE}/turkey/attempt-01", "written for another attempt"),
        (KILLED, f"attempts/{CLAUDE}/turkey/attempt-01", "written for another attempt"),
        ("attempts/_added/model", "attempts/_added/regrade", "written under another name"),
    ],
)
def test_a_copy_does_not_pass_for_something_else(stored, source, target, message):
    shutil.copytree(stored / source, stored / target)
    assert message in stored(expect=1).err


def test_an_attempt_at_a_trial_that_the_study_lacks(stored):
    (stored / f"attempts/{CLAUDE}/peru/attempt-01").mkdir(parents=True)
    assert "peru/attempt-01: the frozen study has no such trial" in stored(expect=1).err


def test_every_damaged_attempt_is_named_at_once(stored):
    names = [f"attempts/{provider}/canada/attempt-01/answer.json" for provider in (CLAUDE, CODEX)]
    for name in names:
        stored.write(name, "{}")
    assert all(name in stored(expect=1).err for name in names)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (f"{ATTEMPT}/receipt.json", lambda v: v.update(words=1), "receipt.json: it has changed"),
        (f"{ATTEMPT}/receipt.json", lambda v: v.pop("usage"), "not in the record's format"),
        (f"{ATTEMPT}/receipt.json", lambda v: v.update(status="fine"), "record's format"),
        (f"{KILLED}/started.json", lambda v: v.update(manifest_sha256="0"), "names a manifest"),
        (BINDING, lambda v: v.update(manifest_sha256="0"), "a manifest"),
        (BINDING, lambda v: v["content"].update(model="x"), "has changed or gone"),
        (BINDING, lambda v: v.update(content={}), "content: the key 'provider' is missing"),
        ("frozen/manifest.json", lambda v: v.update(name="x"), "does not follow the manifest"),
        ("frozen/manifest.json", lambda v: v.update(format=99), "upgrade trial-harness"),
        ("frozen/manifest.json", lambda v: v["files"][0].update(path="../x"), "not a path inside"),
        ("frozen/amendments/01/manifest.json", lambda v: v.update(mode="live"), "is a rehearsal"),
        ("ledger/results.json", lambda v: v["attempts"][0].update(status="timeout"), "its row"),
        ("ledger/results.json", lambda v: v.update(manifests=["0"]), "a manifest has changed"),
        ("ledger/results.json", lambda v: v.pop("attempts"), "not in the ledger's format"),
        ("ledger/results.json", lambda v: v["attempts"].pop(), "ledger/results.json"),
        ("ledger/summary.json", lambda v: v.update(mode="live"), "mode is not what the record"),
        ("ledger/summary.json", lambda v: v.pop("mode"), "mode is not what the record"),
    ],
)
def test_a_resealed_forgery_still_fails(stored, name, change, message):
    forge(stored, stored.added("model")[-1] if name == BINDING else name, change)
    assert message in stored("--check-report", expect=1).err


def test_an_edited_page_fails_even_with_its_digest_mended(stored):
    stored.write("ledger/report.html", (stored / "ledger/report.html").read_bytes() + b"Hello")
    mended = digest(stored, "ledger/report.html")
    forge(stored, "ledger/summary.json", lambda value: value.update(page_sha256=mended))
    assert "report.html: it is not the page" in stored("--check-report", expect=1).err


@pytest.mark.parametrize(
    "name",
    [
        "frozen",
        "frozen/manifest.json",
        "frozen/inputs",
        "frozen/inputs/prompt.md",
        "attempts",
        f"attempts/{CLAUDE}",
        f"attempts/{CLAUDE}/canada",
        ATTEMPT,
        f"{ATTEMPT}/answer.json",
        "ledger",
        "ledger/results.json",
    ],
)
@pytest.mark.parametrize("kind", ["link", "fifo"])
def test_a_strangers_link_or_fifo_is_an_error_and_never_followed(stored, tmp_path, name, kind):
    (stored / name).rename(tmp_path / "elsewhere")
    if kind == "link":
        (stored / name).symlink_to(tmp_path / "elsewhere")
    else:
        os.mkfifo(stored / name)
    assert name in stored("--check-report", expect=1).err


def test_a_working_copy_that_is_a_fifo_or_leads_outside_is_never_frozen(study, tmp_path):
    (study / "system.md").rename(tmp_path / "private")
    (study / "system.md").symlink_to(tmp_path / "private")
    assert "system.md: a link leads out" in study("freeze", expect=2).err
    (study / "system.md").unlink()
    os.mkfifo(study / "system.md")
    assert "system.md: cannot be read" in study("freeze", expect=2).err


@pytest.mark.slow
def test_a_report_changes_nothing_unless_told_to_supersede(stored):
    before = snapshot(stored)
    stored("--check-report")
    assert "No change" in stored("--report").out
    stored("--report", "--supersede")
    assert snapshot(stored) == before
    old = digest(stored, "ledger/results.json")
    stored.run(case="turkey")
    assert stored("--json").json["ledger"] == "out of date"
    assert "--supersede" in stored("--report", expect=3).err
    assert "--supersede" in stored("--check-report", expect=1).err
    stored("--report", "--supersede")
    assert digest(stored, "ledger/history/0002/results.json") == old
    assert stored.results()["previous_sha256"] == old
    stored("--check-report")


def test_the_ledger_lists_every_attempt_and_the_pairs(stored):
    results = stored.results()
    rows = {(row["provider"], row["trial"]): row for row in results["attempts"]}
    assert rows[CLAUDE, "canada"]["receipt_sha256"] == digest(stored, f"{ATTEMPT}/receipt.json")
    killed = rows[CODEX, "turkey"]
    assert (killed["status"], killed["is_result"]) == ("interrupted", False)
    pairs = {pair["trial"]: pair["complete"] for pair in results["pairs"]}
    assert pairs == {"australia": False, "canada": True, "turkey": False}
    json.loads((stored / "ledger/results.json").read_bytes(), parse_float=pytest.fail)


@pytest.mark.slow
def test_the_ledger_is_the_same_in_any_folder_locale_zone_and_hash_seed(stored, tmp_path):
    settings = [("C", "UTC", "1"), ("C.UTF-8", "Asia/Kathmandu", "2")]
    ledgers = []
    for number, (locale, zone, seed) in enumerate(settings):
        copy = tmp_path / f"cöpy {number}"
        shutil.copytree(stored.root, copy, ignore=shutil.ignore_patterns("ledger"))
        env = {"LC_ALL": locale, "TZ": zone, "PYTHONHASHSEED": seed}
        subprocess.run([*COMMAND, "--report"], cwd=copy, env=env, check=True, capture_output=True)
        ledgers.append({path.name: path.read_bytes() for path in (copy / "ledger").iterdir()})
    assert ledgers[0] == ledgers[1]


def test_a_seal_can_be_checked_with_standard_tools(stored):
    command = f"tail -n +3 {ATTEMPT}/receipt.json | sha256sum"
    found = subprocess.check_output(command, shell=True, cwd=stored.root, text=True)
    assert found.split()[0] == stored.read("receipt")["seal"]


def check_against_the_published_schemas(root):
    patterns = {"manifest": "frozen", "receipt": "attempts", "results": "ledger"}
    for name, top in patterns.items():
        schema = json.loads((ROOT / f"docs/format/{name}.schema.json").read_bytes())
        validator, paths = Draft202012Validator(schema), list(root.glob(f"{top}/**/{name}.json"))
        assert paths
        for path in paths:
            validator.validate(json.loads(path.read_bytes()))


def test_what_is_written_fits_the_published_schemas(stored):
    check_against_the_published_schemas(stored.root)


@pytest.mark.parametrize(
    "folder", [".", "tests/records/chain", "tests/records/dialogue", "tests/records/half-run"]
)
def test_the_stored_records_of_format_1_verify(folder):
    assert Study(ROOT / folder)("--check-report", "--json").json["mode"] == "rehearsal"
    check_against_the_published_schemas(ROOT / folder)


def test_the_packages_of_the_reference_record_still_replay():
    assert Study(ROOT)("evidence", "check", "--json").json["replayed"] == 6
