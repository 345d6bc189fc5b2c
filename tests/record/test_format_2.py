"""What format 2 adds: files stored once, additions that merge, and a digest for all of a ledger."""

import errno
import fcntl
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from record.shelf import Shelf

import harness
from harness import files, shipped
from harness.canonical import sha256
from harness.record.additions import add
from harness.study import manifest

from releases import ROOT
from studies import CLAUDE, CODEX, Study

forge = Shelf.forge


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def latest_manifest(study):
    return json.loads(
        max(study.root.glob("frozen/**/manifest.json"), key=lambda p: len(str(p))).read_bytes()
    )


def git(study, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": os.environ["PATH"], "HOME": str(study.root.parent), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(
        ["git", *who, *arguments], cwd=study.root, env=env, check=True, capture_output=True
    )


def commit(study):
    git(study, "add", "-A")
    git(study, "commit", "-m", "step")


@pytest.fixture
def plain(study):
    """With no Python, so that its commands start no worker."""
    (study / "study.py").unlink()
    return study


@pytest.fixture
def reported(plain):
    plain.stage().sweep()
    plain("--report")
    return plain


@pytest.mark.slow
def test_an_amendment_costs_what_it_changes(plain):
    rows = "".join(f"c{n},{'land ' * 10_000}{n},x\n" for n in range(100))
    before = size(plain.write("cases.csv", f"id,country,expected\n{rows}").freeze() / "frozen")
    for seconds in range(240, 245):
        plain.edit("study.toml", f"= {seconds}", f"= {seconds + 1}").amend()
    assert size(plain / "frozen") < before * 1.01
    assert "= 245" in (plain / "frozen/amendments/05/inputs/study.toml").read_text()
    assert (plain / "frozen/inputs/prompt.md").read_bytes() == (plain / "prompt.md").read_bytes()
    assert plain("--json").json["amendments"] == 5


@pytest.mark.slow
def test_study_code_finds_its_files_wherever_their_bytes_lie(study):
    code = """
        import pathlib, harness
        @harness.check
        def keyed(answer):
            here = pathlib.Path(__file__).resolve().parent
            return [p.read_text() for p in sorted(here.glob("data/*"))] == ["same", "same"]
    """
    study.write("data/a", "same").write("data/b", "same").write("study.py", code)
    study.configure('files = ["data"]').stage().edit("prompt.md", "?", "!?").amend().run()
    assert study.read("receipt")["checks"]["keyed"] == {"passed": True}
    assert [path.name for path in study.root.glob("frozen/**/data/*")] == ["a"]


def test_a_file_is_checked_again_when_it_is_read(shelf):
    inputs = shelf.frozen.design.inputs
    shelf.write("frozen/inputs/c.csv", "id\nx\ny\n")
    with pytest.raises(harness.VerificationError, match=r"inputs/c\.csv: changed"):
        inputs["c.csv"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stored_at": "../study.toml"}, "not a path inside"),
        ({"stored_at": "inputs/absent"}, "no earlier manifest lists it"),
        ({"stored_at": "inputs/prompt.md"}, "listed with two digests"),
        ({"executable": True}, "design_sha256 is not the digest"),
    ],
)
def test_an_entry_cannot_point_elsewhere(plain, change, message):
    plain.freeze().amend()
    forge(plain, "frozen/amendments/01/manifest.json", lambda v: v["files"][0].update(change))
    assert message in plain(expect=1).err


def test_two_runs_of_one_design_share_its_digest(plain, tmp_path, monkeypatch):
    other, changed = (Study(shutil.copytree(plain.root, tmp_path / name)) for name in "ab")
    first = latest_manifest(plain.freeze())
    monkeypatch.setattr(shipped, "source_sha256", lambda: "0" * 64)
    other.write("clients/claude.toml", shipped.client_data()["clients/claude.toml"] + b"# new\n")
    assert other.freeze().digest != plain.digest
    assert latest_manifest(other)["design_sha256"] == first["design_sha256"]
    changed.edit("prompt.md", "?", "!").freeze()
    assert latest_manifest(changed)["design_sha256"] != first["design_sha256"]
    assert (first["format"], first["checks_version"], first["analysis_version"]) == (3, 3, 2)


@pytest.mark.slow
def test_a_half_run_study_of_format_1_goes_on_after_one_amendment(tmp_path):
    study = Study(shutil.copytree(ROOT / "tests/records/half-run", tmp_path / "study"))
    before = {path: path.read_bytes() for path in study.root.glob("[fa]*/**/*.json")}
    assert study.amend().sweep("--json").json["attempts"] == {"accepted": 7}
    assert all(name.endswith("attempt-01") for name in study.attempts())
    assert all(path.read_bytes() == data for path, data in before.items())
    assert all(each["checks"]["opens_well"]["passed"] for each in study.receipts())
    summary = study("--report", "--supersede", "--json").json
    (result,) = summary["hypotheses"][0]["results"]
    assert (result["confirmatory"], result["verdict"]) == (True, "supported")
    assert study("--check-report", "--json").json["page_rebuilt"] is True
    assert "a newer version of the built-in checks" in (study / "ledger/report.html").read_text()


def test_two_branches_merge_and_verify(plain):
    git(plain, "init", "-b", "main")
    commit(plain.stage())
    git(plain, "branch", "other")
    plain.sweep("--provider", CLAUDE)
    commit(plain)
    git(plain, "switch", "other")
    plain.sweep("--provider", CODEX)
    commit(plain)
    git(plain, "merge", "main", "-m", "both")
    assert [name.rpartition("/")[2][:4] for name in plain.added("model")] == ["0001", "0001"]
    assert plain("--report", "--json").json["trials"]["counted"] == 6
    plain("--check-report")


def test_a_clone_has_the_whole_record_whatever_git_ignores(plain, tmp_path):
    plain.write(".gitignore", "data/\n*.json\n*.html\ncanada\n").write("data/key.txt", "x")
    plain.write("repo/.gitignore", "*").write("repo/kept.txt", "y")
    plain.configure('files = ["data", "repo/.gitignore", "repo/kept.txt"]').stage().sweep()
    plain("--report")
    git(plain, "init")
    commit(plain)
    git(plain, "clone", ".", tmp_path / "clone")
    Study(tmp_path / "clone")("--check-report")


BOUND = {"provider": CLAUDE, "requested": None, "event": "bound", "model": "m", "forecast": None}
ABSENT = f"attempts/{CLAUDE}/canada/attempt-07"
VERDICT = {"packet": "p0", "role": "verdict", "answers": {}, "note": ""}
IMPORT = {"person": "A", "why": None, "file_sha256": "0"}


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("model", BOUND, "the key 'attempt' is missing"),
        ("model", BOUND | {"attempt": ABSENT}, "attempt-07, which is not here"),
        (
            "regrade",
            {"checks": {ABSENT: {"c": {"passed": "yes"}}}},
            "passed: expected true or false",
        ),
        ("regrade", {"checks": {ABSENT: {}}}, "attempt-07, which is not here"),
        ("review", IMPORT | {"verdicts": [{}]}, "verdicts[1]: the key 'packet' is missing"),
        ("review", IMPORT | {"verdicts": [VERDICT]}, "this study has no packet p0"),
        ("critique", {}, ""),
        ("acceptance", {"answer": ABSENT}, ""),
        ("rumour", {}, "no such kind of addition"),
    ],
)
def test_a_sealed_addition_that_makes_no_sense_is_named(shelf, kind, content, message):
    path = add(shelf.frozen, kind, content).path
    for command in ([], ["--report"]):
        said = shelf(*command, expect=1).err
        assert f"{path}: " in said
        assert message in said


def test_additions_out_of_order_are_named(shelf):
    old = shelf.frozen.sha256
    first, second = (add(shelf.amended().frozen, "regrade", {"checks": {}}) for _ in range(2))
    shelf()
    forge(shelf, second.path, lambda value: value.update(manifest_sha256=old))
    assert f"{second.path}: it names an older manifest" in shelf(expect=1).err
    forge(shelf, first.path, lambda value: value.update(follows=second.name))
    assert f"{first.path}: its number is out of sequence" in shelf(expect=1).err
    (shelf / first.path).unlink()
    assert f"{second.path}: it follows {first.name}.json, which has gone" in shelf(expect=1).err


def as_another_releases(study, *dropped):
    study.write("ledger/report.html", "<h1>Everything is supported</h1>")

    def change(summary):
        summary["page_sha256"] = sha256((study / "ledger/report.html").read_bytes())
        summary["written_by"]["source_sha256"] = "0" * 64
        for key in dropped:
            del summary[key]

    forge(study, "ledger/summary.json", change)


@pytest.mark.slow
def test_a_forged_page_is_not_vouched_for_and_has_another_digest(reported, tmp_path):
    true_page, honest = (reported / "ledger/report.html").read_bytes(), reported("--check-report")
    published = honest.out.split()[-1]
    assert published == sha256((reported / "ledger/summary.json").read_bytes())
    assert reported("--check-report", "--ledger-sha256", published, "--json").json["page_rebuilt"]

    as_another_releases(reported)
    said = reported("--check-report").out
    assert "page are what the record gives" not in said
    assert "The page was not rebuilt" in said
    made = Path(re.search(r"just made from the record: (.*)", said)[1])
    assert made.read_bytes() == true_page and not made.is_relative_to(reported.root)
    assert Path(reported("--check-report", "--json").json["true_page"]).read_bytes() == true_page
    assert "Ledger    current" not in reported().out and reported("--json").json["page_unchecked"]
    assert published not in said
    assert reported("--check-report", "--json").json["page_rebuilt"] is False
    assert (
        "not the one given"
        in reported("--check-report", "--ledger-sha256", published, expect=1).err
    )
    with pytest.raises(harness.VerificationError):
        harness.Study(reported.root).check_report(ledger_sha256=published)

    reported("--check-report", "--page", tmp_path / "true.html")
    assert (tmp_path / "true.html").read_bytes() == true_page
    reported("--check-report", "--page", reported / "ledger/true.html", expect=2)
    assert reported("--report", "--supersede", "--json").json["page_rebuilt"] is True
    assert (reported / "ledger/report.html").read_bytes() == true_page
    assert "Ledger    current" in reported().out


@pytest.mark.slow
@pytest.mark.parametrize("source", [None, "tests/records/half-run"])
def test_every_key_of_a_summary_is_required(request, tmp_path, source):
    study = (
        Study(shutil.copytree(ROOT / source, tmp_path / "old"))
        if source
        else request.getfixturevalue("reported")
    )
    as_another_releases(study)
    whole = (study / "ledger/summary.json").read_bytes()
    study("--check-report")
    removals = [lambda v, key=key: v.pop(key) for key in json.loads(whole) if key != "seal"]
    for remove in (*removals, lambda v: v["measures"][0]["cells"][0].pop("low")):
        forge(study, "ledger/summary.json", remove)
        study("--check-report", expect=1)
        study.write("ledger/summary.json", whole)


def test_a_summary_cannot_claim_an_older_format_than_its_study(reported):
    forge(reported, "ledger/summary.json", lambda value: value.update(format=1))
    assert "older than the study's" in reported("--check-report", expect=1).err


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ("".join(f"[phases.p{n}]\nrepeats = 166666\n" for n in range(30)), "1,000,000 trials"),
        ("".join(f"[phases.p{n}]\n[blocks.b{n}]\n" for n in range(200)), "phases times blocks"),
    ],
    ids=["trials", "blocks"],
)
def test_a_strangers_huge_grid_is_refused_before_it_is_built(plain, monkeypatch, tables, message):
    with monkeypatch.context() as unvetted:
        unvetted.setattr("harness.study.draft.vet", lambda *_: [])
        plain.configure("", tables).freeze()
    monkeypatch.setattr("harness.study.grid._trials", lambda *_: pytest.fail("it was built"))
    assert message in plain(expect=2).err


def test_a_file_that_could_not_be_opened_again_is_not_frozen(plain, monkeypatch):
    monkeypatch.setattr(manifest, "MAX_FILE_BYTES", 100_000)
    plain.write("cases.csv", "id,country,expected\n" + "a," + "\t.\t" * 30_000 + ",x\n")
    assert "derived/cases.json would be" in plain("freeze", expect=2).err
    assert not (plain / "frozen").exists()


FOLDERS = [
    "frozen",
    "frozen/inputs",
    "frozen/amendments",
    "attempts",
    "attempts/_added/model",
    f"attempts/{CLAUDE}",
    f"attempts/{CLAUDE}/canada",
    f"attempts/{CLAUDE}/canada/attempt-01",
    "ledger/history",
]


@pytest.fixture
def lived_in(reported):
    reported.amend()("--report", "--supersede")
    return reported


def test_what_a_system_or_an_editor_leaves_is_ignored(lived_in):
    names = [
        "Thumbs.db",
        "desktop.ini",
        ".a.json.swp",
        "__pycache__/study.pyc",
        "~$cases.xlsx",
        "a~",
    ]
    for folder in FOLDERS:
        for name in names:
            lived_in.write(f"{folder}/{name}", "")
    lived_in("--check-report")


def test_a_conflict_copy_is_named_and_nothing_else_is_blamed(lived_in):
    for name in (f"{folder}/0 (conflicted copy 2030-01-01)" for folder in FOLDERS):
        assert lived_in.write(name, "")("--check-report", expect=1).err.startswith(
            f"error: {name}: "
        )
        (lived_in / name).unlink()


def test_a_case_may_have_the_name_of_litter(plain):
    plain.edit("cases.csv", "canada", "desktop.ini").stage().sweep()
    assert plain("--report", "--json").json["trials"]["counted"] == 6


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_disk_with_no_hard_links_is_named_before_any_call(plain, monkeypatch):
    monkeypatch.setattr(os, "link", failing(errno.EPERM))
    assert "this disk has no hard links" in plain.stage().run(expect=3).err
    assert plain.attempts() == []


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("make_top_folder", "The ledger is as it was"),
        ("write_synced", "The ledger is as it was"),
        ("clear", "The earlier one is in ledger/history"),
    ],
)
def test_a_full_disk_during_a_supersede_is_reported_truly(reported, monkeypatch, step, said):
    reported.amend()
    with monkeypatch.context() as full:
        full.setattr(f"harness.record.ledger.{step}", failing(errno.ENOSPC))
        assert said in reported("--report", "--supersede", expect=2).err
    assert (reported / "ledger/history").exists() == (step == "clear")
    reported("--report", "--supersede")
    assert os.listdir(reported / "ledger/history") == ["0001"]
    reported("--check-report")


def test_a_mac_is_asked_to_empty_the_drives_own_cache(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda handle, command: asked.append(command))
    files.publish(tmp_path, "receipt.json", b"{}")
    assert asked == [51, 51]
