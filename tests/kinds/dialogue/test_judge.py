import json

import pytest

from harness.conversation import ToolCall

from studies import CLAUDE, CODEX

JUDGED = """
VERDICT = {"type": "object", "properties": {"fair": {"type": "boolean"}}, "required": ["fair"]}

@harness.counterpart
def other(scene, reply):
    try:
        verdict = scene.judge("Is this fair? " + reply, VERDICT)
    except Exception:
        return End("swallowed")
    return End("fair" if verdict["fair"] else "unfair")

@harness.check
def fair(answer):
    return answer.transcript["outcome"] == "fair"
"""


def judged(vault, *verdicts, keys="", cases="one"):
    script = f"""
verdicts = iter([{", ".join(verdicts)}] * 9)

@harness.scripted_model
def model(seen):
    return next(verdicts) if seen.schema else "Finished."
"""
    return vault(JUDGED + script, f'judge = "{CODEX}"', keys, cases).stage()


@pytest.mark.slow
def test_a_judge_is_asked_again_once_and_both_replies_are_kept(vault):
    study = judged(vault, '\'{"fair": true} {"fair": false}\'', "{'fair': False}")
    study.run(CLAUDE, "one", expect=None)
    receipt, transcript = study.read("receipt", trial="one"), study.read("transcript", trial="one")
    assert (receipt["outcome"], receipt["judge"]["calls"]) == ("unfair", 2)
    assert [j["verdict"] for j in transcript["turns"][0]["judgements"]] == [None, {"fair": False}]
    summary = study("--report", "--json").json
    made = summary["judge_calls"][CODEX]
    assert (made["calls"], made["dialogues"], made["usage"]["cost_usd"]["total"]) == (2, 1, None)
    assert list(summary["calls"]) == [CLAUDE]
    page = (study / "ledger/report.html").read_text()
    assert ">2</a>, in <a" in page and ">1 dialogue</a>" in page


@pytest.mark.slow
@pytest.mark.parametrize("verdict", ["{'fair': 'yes'}", "'Fair.'", "''", "ToolCall('unlock')"])
def test_a_bad_verdict_never_counts_against_the_receiver(vault, verdict):
    study = judged(vault, verdict)
    study.run(CLAUDE, "one", expect=1)
    receipt = study.read("receipt", trial="one")
    assert (receipt["status"], receipt["checks"], receipt["outcome"]) == (
        "provider-error",
        {},
        None,
    )
    assert receipt["reasons"][0]["detail"].startswith("judge: ")
    study.run(CLAUDE, "one", attempt=2, expect=1)
    assert len(study.attempts()) == 2


@pytest.mark.slow
def test_a_judge_at_its_limit_pauses_every_receiver(vault):
    keys = f'providers = ["{CLAUDE}", "other"]\nprovider.other.client = "claude"'
    study = judged(vault, "UsageLimit()", keys=keys, cases="a b c d")
    ran = study.sweep(expect=4)
    assert CODEX in ran.text and "usage limit" in ran.text
    # At most the one dialogue that each receiver had under way is lost.
    assert {receipt["status"] for receipt in study.receipts()} == {"usage-limit"}
    assert len(study.attempts(CLAUDE)) <= 1 and len(study.attempts("other")) <= 1


@pytest.mark.slow
def test_a_faulty_schema_is_the_studys_error_and_spends_no_call(vault):
    study = vault(
        JUDGED.replace('"boolean"', '"bool"').replace("Exception", "KeyError"), f'judge = "{CODEX}"'
    )
    study.stage().run(CLAUDE, "one", expect=1)
    receipt = study.read("receipt", trial="one")
    assert (receipt["status"], receipt["judge"]["calls"]) == ("harness-error", 0)


@pytest.mark.cli
@pytest.mark.parametrize(("receiver", "judge"), [(CLAUDE, CODEX), (CODEX, CLAUDE)])
def test_the_judges_request_holds_nothing_of_the_trial(vault, receiver, judge):
    tables = f'judge = "{judge}"\n[arms.zebra-arm]\nsystem = "system.md"'
    study = vault(JUDGED, tables, f'providers = ["{receiver}"]', "walrus-case")
    study.write("system.md", "The okapi procedure.")

    def script(seen):
        if seen.schema:
            return {"fair": True}
        return (
            "Finished." if seen.messages[-1].call else ToolCall("read_file", {"path": "note.txt"})
        )

    with study.live(script) as service:
        study.freeze().sweep()
    *receivers, asked = service.requests
    assert "okapi" in json.dumps(receivers[-1].body)
    sent = json.dumps(asked.body)
    assert "Is this fair? Finished." in sent
    for private in ("zebra", "walrus", "okapi", "PRIVATE", "vault", "note.txt", "unlock"):
        assert private not in sent
    (receipt,) = study.receipts()
    assert (receipt["outcome"], receipt["judge"]["provider"]) == ("fair", judge)
    used = study("--report", "--json").json["judge_calls"][judge]["usage"]
    assert used["input_tokens"]["total"] == receipt["judge"]["usage"]["input_tokens"] > 0
