"""`harness export --format atif`: an agent's logs, for other tools' viewers."""

import json
import shutil

import pytest

import harness as api

from releases import ROOT
from studies import CLAUDE, CODEX, Study

STORED = ROOT / "tests/records/format-2/agent"


def test_each_attempt_of_both_clis_becomes_a_trajectory_with_all_its_calls(tmp_path):
    study, out = Study(shutil.copytree(STORED, tmp_path / "study")), tmp_path / "logs"
    ran = study("export", "--format", "atif", "--out", out)
    assert "Wrote 4 trajectories" in ran.out and "REHEARSAL" in ran.err
    for provider in (CLAUDE, CODEX):
        found = json.loads((out / provider / "add+with/attempt-01.json").read_bytes())
        receipt = study.read("receipt", provider, "add+with")
        (exchange,) = study.read("transcript", provider, "add+with")["turns"]
        steps = found["steps"]
        assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
        assert (steps[0]["source"], steps[0]["message"]) == ("user", exchange["prompt"])
        assert (steps[-1]["source"], steps[-1]["message"]) == ("agent", exchange["reply"])
        calls = [call for step in steps for call in step.get("tool_calls", ())]
        results = {
            result["source_call_id"]: result["content"]
            for step in steps[1:-1]
            for result in step["observation"]["results"]
        }
        assert exchange["calls"] and [
            (call["function_name"], call["arguments"], results[call["tool_call_id"]])
            for call in calls
        ] == [(call["name"], call["arguments"], call["result"]) for call in exchange["calls"]]
        assert found["final_metrics"]["total_prompt_tokens"] == receipt["usage"]["input_tokens"]
        assert found["agent"]["version"] == receipt["client"]["version"]
        assert (found["extra"]["arm"], found["extra"]["checks"]) == ("with", receipt["checks"])
        assert found["notes"].startswith("This is a rehearsal")
    again = api.Study(study.root).export_atif(tmp_path / "again")
    assert {path.read_bytes() for path in again} == {p.read_bytes() for p in out.rglob("*.json")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--format", "atif"], "needs --out"),
        (["--out", "{}/new"], "--out goes with --format atif"),
        (["--format", "atif", "--by", "trial", "--out", "{}/new"], "--by"),
        (["--format", "atif", "--out", "{}"], "is in use"),
        (["--format", "atif", "--out", "{}/attempts/new"], "part of the record"),
        (["--format", "atif", "--out", "{}/new"], "no [agent] table"),
    ],
)
def test_a_request_that_cannot_be_met_writes_nothing(study, arguments, cause):
    given = (each.format(study.root) for each in arguments)
    assert cause in study.stage()("export", *given, expect=2).err
    assert not list(study.root.rglob("new"))
