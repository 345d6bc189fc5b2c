"""Replications, earlier studies, further sources, and controls that gate every provider."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
from forging import forge

from harness.api.registry import open_frozen

from studies import CLAUDE, CODEX, Study, harness
from tasks import agent_study

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
COMMIT = "a" * 40


def replicate(source, *more, expect=0):
    copy = Study(source.root.parent / "copy")
    copy.env = source.env
    copy.ran = harness("replicate", source.root, copy.root, *more, env=source.env, expect=expect)
    copy.digest = copy.ran.out.strip()
    assert copy.root.exists() is (expect == 0)
    return copy


def manifest(study):
    found = json.loads((study / "frozen/manifest.json").read_bytes())
    jsonschema.validate(found, json.loads((ROOT / "docs/format/manifest.schema.json").read_bytes()))
    return found


def page(study):
    return (study / "ledger/report.html").read_text()


def test_a_replication_is_the_latest_design_afresh_and_names_its_original(study, tmp_path):
    ran = tmp_path / "ran"
    study.script("return seen.prompt")
    study.write("study.py", (study / "study.py").read_text() + f"\nopen({str(ran)!r}, 'w').close()")
    study.configure(tables="[phases.pilot]\n[phases.main]").stage()("try", "--run", "--count", 1)
    study.run(CLAUDE, "canada", "--phase", "pilot")
    first = study.write("prompt.md", "New: {{ country }}").amend()("--report", "--json").json
    study.write("prompt.md", "An edit that was never registered.")
    ran.unlink()
    copy = replicate(study, "--manifest-sha256", study.digest)
    assert not ran.exists()
    assert "will run on this machine" in copy.ran.err and "checks: pilot." in copy.ran.err
    assert copy.digest != study.digest and not copy.attempts()
    copy.run(CLAUDE, "canada", "--phase", "pilot")
    assert copy.read("answer", trial="canada@pilot")["text"] == "New: Canada"
    second = copy("--report", "--json").json
    assert (second["design_sha256"], second["tries"]["calls"]) == (first["design_sha256"], 0)
    about = {
        key: first[key] for key in ("name", "manifest_sha256", "design_sha256", "ledger_sha256")
    }
    assert second["replicates"] == manifest(copy)["replicates"] == about | {"new_models": {}}
    assert "with the same design" in page(copy)
    copy.write("system.md", "Other.").amend()("--report", "--supersede")
    assert "no longer the same" in page(copy)


def test_a_study_of_format_1_keeps_its_digest_and_is_graded_by_todays_checks(tmp_path):
    source = Study(shutil.copytree(ROOT / "tests/records/half-run", tmp_path / "source"))
    copy = replicate(source)
    found = manifest(copy)
    assert (found["format"], found["checks_version"]) == (3, 3)
    assert found["design_sha256"] == open_frozen(source.root).design_sha256
    copy.sweep()
    sent = {(r["provider"], r["trial"]): r["inputs_sha256"] for r in copy.receipts()}
    assert all(sent[r["provider"], r["trial"]] == r["inputs_sha256"] for r in source.receipts())
    assert open_frozen(copy.amend().root).design_sha256 == found["design_sha256"]


def test_an_agents_tasks_are_written_out(tmp_path):
    source = agent_study(tmp_path / "study").stage()
    copy = replicate(source)
    for name in ("tasks/add/tests/run_tests.py", "arms/with/CLAUDE.md"):
        assert (copy / name).read_bytes() == (source / name).read_bytes()
    assert copy("--json").json["changed_since_freeze"] == []


def test_a_source_that_is_damaged_or_another_is_refused(study):
    assert "no frozen/" in replicate(study, expect=2).ran.err
    study.stage().run()
    assert "not the one given" in replicate(study, "--manifest-sha256", "0" * 64, expect=1).ran.err
    harness("replicate", study.root, study / "attempts/x", env=study.env, expect=2)
    harness("replicate", study.root, study.root, env=study.env, expect=2)
    study.write(f"attempts/{CLAUDE}/canada/attempt-01/answer.json", "{}")
    assert "answer.json: changed" in replicate(study, expect=1).ran.err


def test_a_sources_own_launch_profile_is_not_taken_and_its_endpoint_is_named(study):
    own = (ROOT / "clients/claude.toml").read_bytes() + b"# theirs\n"
    table = (
        'client = "openai-api"\nmodel = "m"\nbase_url = "https://x.example/v1"\napi_key_env = "K"'
    )
    copy = replicate(
        study.write("clients/claude.toml", own).configure("", f"[provider.api]\n{table}").freeze()
    )
    assert b"theirs" not in (copy / "frozen/inputs/clients/claude.toml").read_bytes()
    assert not (copy / "clients").exists() and "its own clients/claude.toml" in copy.ran.err
    assert "sends the key in $K to https://x.example/v1" in copy.ran.err


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("inputs/../../outside", 1),
        ("/outside", 1),
        ("inputs/.git/config", 3),
        ("inputs/Frozen/manifest.json", 3),
        ("inputs/attempts/x", 3),
        ("inputs/tries/20260101-000000-abcdef/attempts/p/t/attempt-01/started.json", 3),
        ("amendments/01/manifest.json", 3),
    ],
)
def test_a_file_name_in_a_source_cannot_reach_outside_or_into_the_new_record(study, path, code):
    replicate(forge(study.freeze(), {path: b"x"}), expect=code)
    assert os.listdir(study.root.parent) == ["study"]


def test_a_source_is_matched_to_its_commit_and_shown_with_the_study_that_is_followed(study):
    clone = Study(study.root.parent / "clone").write(
        "data/all.csv", (study / "cases.csv").read_bytes()
    )
    study.env["PATH"] = os.environ["PATH"]

    def git(*more):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *more]
        return subprocess.check_output(command, cwd=clone.root, env=study.env, text=True).strip()

    git("init", "-q"), git("add", "."), git("commit", "-qm", "Data")
    commit = git("rev-parse", "HEAD")
    tables = f"""
        [follows]
        study = "<b>First</b> study"
        [sources.named]
        repository = "elsewhere"
        commit = "{"b" * 40}"
        [sources.data]
        repository = "https://example.org/data"
        commit = "{COMMIT}"
        checkout = "../clone"
        files = {{ "cases.csv" = "data/all.csv" }}
    """
    assert "has no such commit" in study.configure(tables=tables)("freeze", expect=2).err
    study.edit("study.toml", COMMIT, commit).edit("cases.csv", "Ottawa", "Paris")
    assert "cases.csv: it differs from data/all.csv" in study("freeze", expect=2).err
    bound = manifest(study.edit("cases.csv", "Paris", "Ottawa").freeze())["sources"]
    assert (bound["data"]["commit"], bound["data"]["checked"]) == (commit, True)
    assert not bound["named"]["checked"]
    shutil.rmtree(clone.root)
    study("rehearse", "--no-cli", "--case", "canada", "--out", study.root.parent / "rehearsal")
    summary = study.amend()("--report", "--json").json
    assert (summary["sources"], summary["follows"]["study"]) == (bound, "<b>First</b> study")
    assert commit in page(study) and "&lt;b&gt;First" in page(study)
    error = study.edit("cases.csv", "Ottawa", "Paris")("amend", "--why", "x", expect=2).err
    assert "there is no folder ../clone" in error


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[follows]\nstudy = " "', "follows: study must be text"),
        ('[follows]\nstudy = "x"\nmanifest_sha256 = "abc"', "64 hex digits"),
        ('[sources.a]\nrepository = "r"\ncommit = "main"', "sources.a: commit must be a full id"),
        (f'[sources.a]\nrepository = "https://t@x.example/r"\ncommit = "{COMMIT}"', "has a login"),
        (f'[sources.a]\nrepository = "r"\ncommit = "{COMMIT}"\nfiles.a = "a"', "need a clone"),
    ],
)
def test_a_bad_table_is_named(study, table, cause):
    assert cause in study.configure(tables=table)("plan", expect=2).err


def test_one_providers_failed_control_can_hold_back_all(study):
    study.configure('controls = ["canada"]\ncontrols_gate = "all"')
    study.script(f'return "Ottawa" if seen.provider == "{CLAUDE}" else "Paris"').stage()
    assert f"{CLAUDE} refused: the control canada failed on {CODEX}" in study.sweep(expect=4).out
    assert [each["trial"] for each in study.receipts()] == ["canada", "canada"]
    study.run(CLAUDE, "turkey", expect=3)
    study.edit("study.toml", '"all"', '"provider"')("amend", "--why", "x", expect=3)
    study.edit("study.toml", '"provider"', '"all"').amend("--waive", f"{CODEX}/canada").sweep()
    assert study("--report", "--json").json["controls_gate"] == "all"
    assert "any provider" in page(study)


def test_a_stray_file_in_the_ledger_is_named_unless_the_study_is_of_format_1(study, tmp_path):
    study.stage()("--report")
    error = study.write("ledger/report (copy).html", "")(expect=1).err
    assert "ledger/report (copy).html: it is not part of the record" in error
    old = Study(shutil.copytree(ROOT / "tests/records/half-run", tmp_path / "old"))
    old.write("ledger/notes.txt", "")("--check-report")
