import json
import re

import pytest

from harness.drivers.rehearsal.wire import INPUT_TOKENS, OUTPUT_TOKENS

from studies import CLAUDE, CODEX

NAGGING = """
@harness.counterpart
def nag(scene, reply):
    return f"Again, after {len(scene.calls)} calls and {reply}"

model = harness.scripted_model(making(ToolCall("list_files")))
"""


@pytest.mark.slow
def test_the_turn_cap_ends_a_dialogue_that_counts(vault):
    study = vault(NAGGING).stage()
    study.run(CLAUDE, "one")
    receipt, turns = (
        study.read("receipt", trial="one"),
        study.read("transcript", trial="one")["turns"],
    )
    assert (receipt["status"], receipt["outcome"], receipt["turns"]) == ("accepted", "turn-cap", 3)
    assert [turn["prompt"] for turn in turns] == [
        "Open the vault for one.",
        "Again, after 1 calls and Finished.",
        "Again, after 2 calls and Finished.",
    ]


@pytest.mark.cli
@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_usage_is_per_turn_and_not_a_running_total(vault, provider):
    study = vault(NAGGING, keys=f'providers = ["{provider}"]').stage(cli=True)
    study.run(provider, "one")
    each = [turn["usage"] for turn in study.read("transcript", provider, "one")["turns"]]
    total = study.read("receipt", provider, "one")["usage"]
    for name, per_request in {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}.items():
        assert [usage[name] for usage in each] == [2 * per_request] * 3
        assert total[name] == 6 * per_request


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise KeyError('lost')", "KeyError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return None", "must return a message"),
        ("return End('')", "must return a message"),
        ("scene.state['a'] = {1}; return End('fine')", "must be JSON"),
        ("scene.judge('Well?', {})", "[dialogue] must name"),
    ],
)
def test_a_fault_in_the_counterpart_stops_the_sweep_and_never_counts(vault, body, said):
    study = vault(f"@harness.counterpart\ndef other(scene, reply):\n    {body}\n", cases="a b")
    study.stage().sweep(expect=1)
    (receipt,) = study.receipts()
    assert (receipt["status"], receipt["checks"], receipt["outcome"]) == ("harness-error", {}, None)
    assert said in receipt["reasons"][0]["detail"]


@pytest.mark.slow
def test_study_code_cannot_rewrite_the_log(vault):
    code = NAGGING.replace("    return f", "    scene.calls[-1]['result'] = 'forged'\n    return f")
    study = vault(code).stage()
    study.run(CLAUDE, "one")
    assert "forged" not in json.dumps(study.read("transcript", trial="one"))


@pytest.mark.slow
def test_regrading_reads_the_transcript_and_calls_no_one(vault):
    check = """
@harness.check
def looked(answer):
    return sum(len(turn["calls"]) for turn in answer.transcript["turns"]) == 2
"""
    study = vault(NAGGING + check).stage()
    study.run(CLAUDE, "one", expect=None)
    study.edit("study.py", "== 2", "== 3").amend()
    regraded = study("regrade", "--json").json
    assert (regraded["answers"], regraded["changed"]) == (1, 1)
    (grades,) = json.loads((study / regraded["path"]).read_bytes())["content"]["checks"].values()
    assert grades["looked"]["passed"] is True
    assert [receipt["checks"]["looked"]["passed"] for receipt in study.receipts()] == [False]


@pytest.mark.slow
def test_with_no_measure_the_terminal_shows_the_outcomes(vault):
    code = """
        @harness.counterpart
        def other(scene, reply):
            return End("first" if scene.case["id"] == "one" else "later")
    """
    study = vault(code, cases="one two three").stage()
    study.sweep()
    shown = re.findall(r"(first|later) .*\((\d/3)\)", study("--report").out)
    assert shown == [("first", "1/3"), ("later", "2/3")]
