"""The examples and the documented programs, as a new user meets them."""

import os
import re
import subprocess
import sys

import pytest

import harness as api

from releases import ROOT
from standin import stand_in
from studies import CLAUDE, Study, bare_environ, cli_environ, harness


@pytest.mark.slow
def test_compare_pilots_revises_and_stays_confirmatory(tmp_path):
    study = Study(tmp_path / "study").init("compare")
    assert study("plan", "--json").json["phases"] == {"pilot": 12, "main": 96}
    assert "--phase pilot" in study.stage()().out
    study.sweep("--phase", "pilot")
    study.edit("new.md", "careful", "very careful").amend().sweep("--phase", "main")
    shown = study("--report").out
    assert shown.count("Supported (confirmatory)") == 2
    assert "new 100.0% (24/24) against old 62.5% (15/24)" in shown
    systems = {(r["about"]["phase"], r["inputs"]["system"]) for r in study.receipts()}
    assert len({digest for _, digest in systems}) == 3
    study("--check-report")


@pytest.mark.slow
def test_with_no_cli_the_demo_runs_in_process_and_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for folder in ("harness-demo", "harness-demo-2"):
        ran = harness("demo", "--example", "basic", env=bare_environ(tmp_path))
        assert f"{folder}/rehearsal/ledger/report.html" in ran.out
    assert "REHEARSAL" in ran.out
    assert "claude is not installed" in caplog.text
    rehearsal = Study(tmp_path / "harness-demo/rehearsal")
    assert rehearsal.read("receipt")["client"]["name"] == "scripted"
    assert not (tmp_path / "harness-demo/study/frozen").exists()


@pytest.mark.slow
def test_a_rehearsal_shares_no_manifest_with_its_study_and_never_calls_its_cli(study, tmp_path):
    cli = stand_in(study)
    study.freeze()
    done = study("rehearse", "--out", tmp_path / "copy", "--no-cli", "--json").json
    assert done["manifest_sha256"] != study.digest
    assert (done["attempts"], cli.prompts, study.attempts()) == ({"accepted": 3}, [], [])
    assert "not an empty folder" in study("rehearse", "--out", tmp_path / "copy", expect=2).err


@pytest.mark.slow
def test_the_documented_program_runs(tmp_path):
    check, program = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)
    study = Study(tmp_path / "capitals").init()
    cli = stand_in(study)
    study.write("study.py", check)
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=cli.environ)
    assert "canada accepted {'correct': True, 'one_sentence': True}" in said.decode()
    assert len(cli.prompts) == 3
    study("--check-report")


def test_the_api_raises_where_the_command_would_fail(study):
    opened = api.Study(study.stage().root)
    with pytest.raises(api.RefusedError, match="not this study's"):
        opened.run("0" * 64, provider=CLAUDE, case="canada")
    with pytest.raises(api.InputError, match="no provider 'cc'"):
        opened.sweep(study.digest, providers="cc")
    with pytest.raises(api.VerificationError, match="missing"):
        opened.check_report()
    assert all(getattr(api, name) for name in api.__all__)


def test_an_expected_command_points_to_its_option(study):
    assert "`harness --report`" in study("report", expect=2).err


@pytest.mark.slow
def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "harness", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert not re.search(r"\b(anyio|scipy|numpy|jinja2|jsonschema|mcp|harness\.study)\b", imports)


@pytest.mark.cli
def test_the_demo_works_from_a_wheel_outside_the_checkout(tmp_path):
    def run(*command, env=None):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", ".", ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    pip = ("-m", "pip", "install", "--no-deps", "--no-index", "--target", "site")
    run(sys.executable, *pip, wheel)
    env = bare_environ(tmp_path) | cli_environ(launcher=True)
    env["PYTHONPATH"] = os.fspath(tmp_path / "site")
    where = "from harness import shipped; print(shipped.PACKAGE, shipped.source_sha256())"
    package, digest = run(sys.executable, "-c", where, env=env).split()
    assert (package, digest) == (str(tmp_path / "site/harness"), api.shipped.source_sha256())
    assert "report.html" in run(tmp_path / "site/bin/harness", "demo", env=env)
    rehearsal = Study(tmp_path / "harness-demo/rehearsal")
    assert {receipt["client"]["name"] for receipt in rehearsal.receipts()} == {"claude", "codex"}
    rehearsal("--check-report")
