import hashlib
import json
import os
import shutil
import subprocess

import pytest

from harness import shipped

from studies import CLAUDE, Study


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder.parent)}
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True).stdout


def commit(study):
    study.env["PATH"] = os.environ["PATH"]
    git(study.root, "init")
    git(study.root, "add", ".")
    git(study.root, "commit", "-m", "Register")
    return git(study.root, "rev-parse", "HEAD").decode().strip()


def manifest(study):
    return json.loads((study / "frozen/manifest.json").read_bytes())


def test_the_freeze_prints_the_manifests_digest_and_happens_once(study):
    data = (study.freeze() / "frozen/manifest.json").read_bytes()
    assert study.digest == hashlib.sha256(data).hexdigest()
    listed = {entry["path"] for entry in manifest(study)["files"]}
    wanted = ("study.py", "cases.csv", "clients/codex.toml", "allowlists/claude.json")
    assert {f"inputs/{name}" for name in wanted} <= listed
    assert manifest(study)["mode"] == "live"
    assert "amend" in study("freeze", expect=3).err
    assert (study / "frozen/manifest.json").read_bytes() == data


@pytest.mark.slow
def test_no_freeze_takes_over_the_attempts_of_another(study):
    study.stage().run()
    shutil.rmtree(study / "frozen")
    for command in ([], ["freeze"]):
        assert "frozen/: it is missing" in study(*command, expect=1).err


@pytest.mark.slow
def test_commit_compares_each_input_with_its_committed_bytes(study):
    revision = commit(study)
    study.write("system.md", "Answer in one short sentence.\r\n")
    assert "system.md: only its line endings" in study("freeze", "--commit", "HEAD", expect=2).err
    study.write("system.md", "Be terse.")
    assert "system.md: differs" in study("freeze", "--commit", "HEAD", expect=2).err
    assert "not a commit" in study("freeze", "--commit=--all", expect=2).err
    git(study.root, "checkout", ".")
    study("freeze", "--commit", "HEAD")
    assert manifest(study)["commit"] == revision


@pytest.mark.slow
def test_an_input_that_was_never_committed(study):
    commit(study)
    study.write("helper.py", "").write("study.py", "import helper")
    git(study.root, "commit", "-am", "Use a helper")
    assert "helper.py: it is not in commit" in study("freeze", "--commit", "HEAD", expect=2).err


@pytest.mark.slow
def test_a_checkout_with_crlf_conversion_verifies_runs_and_amends(study, tmp_path):
    study.stage().run()
    (study / f"attempts/{CLAUDE}/turkey/attempt-01").mkdir(parents=True)  # a runner was killed
    study("--report")
    commit(study)
    git(tmp_path, "-c", "core.autocrlf=true", "clone", study.root, "clone")
    clone = Study(tmp_path / "clone")
    assert b"\r\n" in (clone / "prompt.md").read_bytes()
    clone("--check-report")
    clone.digest = study.digest
    clone.run(case="australia")
    assert clone.amend()("plan", "--prompt", "canada").out == "What is the capital of Canada?\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frozen/manifest.json", "frozen/inputs/prompt.md"])
def test_converted_line_endings_are_named_as_such(study, name):
    path = study.freeze() / name
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert f"{name}: only its line endings differ" in study(expect=1).err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["prompt.md", "study.py", "study.toml", "cases.csv"])
def test_a_changed_input_refuses_a_call_but_still_verifies(study, name):
    study.stage().write(name, (study / name).read_text() + "\n")
    error = study.run(expect=3).err
    assert name in error
    assert "harness amend" in error
    assert study("--json").json["changed_since_freeze"] == [name]
    assert not study.attempts()


def test_study_code_that_arrives_after_the_freeze_is_not_silently_ignored(study):
    (study / "study.py").unlink()
    assert "study.py" in study.stage().write("study.py", "").run(expect=3).err


@pytest.mark.slow
def test_another_release_reports_and_verifies_but_calls_only_once_amended(study, monkeypatch):
    study.stage().run()
    study("--report")
    monkeypatch.setattr(shipped, "source_sha256", lambda: "0" * 64)
    study("--check-report")
    assert "the harness itself" in study.run(case="turkey", expect=3).err
    study.amend().run(case="turkey")
    study("--report", "--supersede")


@pytest.mark.slow
def test_a_call_needs_the_latest_digest(study):
    first = study.stage().digest
    study.amend()
    study.digest = first
    assert "before the latest amendment" in study.run(expect=3).err
    study.digest = "0" * 64
    assert "is not this study's" in study.run(expect=3).err
    assert "--manifest-sha256" in study("sweep", "--run", expect=2).err
    study("--manifest-sha256", first)
    study("--manifest-sha256", "0" * 64, expect=1)
    assert not study.attempts()


@pytest.mark.slow
def test_the_start_of_a_digest_serves_for_calls_but_not_for_verifying(study, tmp_path):
    first = study.stage().digest
    whole = study.amend().digest
    sweep = "sweep", "--run", "--manifest-sha256"
    assert "at least the first 12" in study(*sweep, whole[:11], expect=2).err
    assert "before the latest amendment" in study(*sweep, first[:12], expect=3).err
    assert not study.attempts()
    study(*sweep, whole[:12].upper())
    assert {each["manifest_sha256"] for each in study.receipts()} == {whole}
    ledger = study("--report", "--json").json["ledger_sha256"]
    for command in (
        ("--manifest-sha256", whole[:63]),
        ("--check-report", "--manifest-sha256", whole[:12]),
        ("--check-report", "--ledger-sha256", ledger[:12]),
        ("replicate", study.root, tmp_path / "again", "--manifest-sha256", whole[:12]),
    ):
        assert "all 64 characters" in study(*command, expect=2).err


@pytest.mark.slow
def test_the_three_folders_alone_verify_and_run_no_study_code(study, tmp_path):
    trace = tmp_path / "ran"
    study.edit("study.py", "import harness", f"import harness\nopen({str(trace)!r}, 'w').close()")
    study.stage().sweep()
    study("--report")
    trace.unlink()
    stranger = Study(tmp_path / "stranger")
    for folder in ("frozen", "attempts", "ledger"):
        shutil.copytree(study / folder, stranger / folder)
    (stranger / "attempts/.DS_Store").touch()
    for command in ([], ["--check-report"], ["--report"], ["sweep"], ["show", f"{CLAUDE}/canada"]):
        stranger(*command)
    stranger("export", "--format", "csv")
    assert not trace.exists()


@pytest.mark.slow
def test_a_study_may_bring_its_own_allowlist(study):
    table = json.loads(shipped.client_data()["allowlists/codex.json"])
    table["items"]["command_execution"] = "metadata"
    study("controls")
    study.write("allowlists/codex.json", json.dumps(table)).freeze()
    assert "FAILED codex: item command_execution" in study("controls", expect=1).out
