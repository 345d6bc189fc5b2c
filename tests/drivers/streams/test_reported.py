"""Made-up streams in shapes that people have reported, and others of the same kinds."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import anyio
import pytest
from drivers.rig import PLAIN, eventually, stand_in
from drivers.streams.formats import recognise

from harness.drivers.claude.synthetic import init, rate_limit, result, says, tool_call, user
from harness.drivers.codex.synthetic import (
    COMPLETED,
    MESSAGE,
    THREAD,
    item,
    record,
    session,
    turn_failed,
)
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.synthetic import encode, event
from harness.record.status import Flag

from releases import ROOT

OLDER = ROOT / "tests/records/chain/frozen/inputs/allowlists"
REPORTED = {
    "claude-credits-spent": "usage-limit",
    "claude-idle-after-result": "accepted",
    "claude-informational": "accepted",
    "claude-overage-in-use": "accepted overage",
    "claude-prose-then-formatter": "accepted formatter-retry",
    "claude-result-is-first-chunk": "accepted",
    "claude-turn-summary": "accepted",
    "codex-blank-after-answer": "accepted",
    "codex-lag-warning": "incomplete-stream cli-warning",
    "codex-policy-refusal": "no-answer",
    "codex-policy-warning": "accepted cli-warning",
}


@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_stream(study, name):
    file = Path(__file__).parent / f"reported/{name}.jsonl"
    options = ["--provider", f"{name.split('-')[0]}-subscription", "--json"]
    options += ["--exit-code", int(name.endswith(("spent", "refusal")))]
    found = study("recognise", file, *options, expect=None).json
    assert " ".join([found["status"], *found["flags"]]) == REPORTED[name]
    assert ("PONG" in (found["text"] or "")) == (found["status"] == "accepted")


def test_only_listed_events_may_follow_the_completion(claude):
    for category in [*claude.events, "system/made_up"]:
        verdict = recognise(encode(init(), says(), result(), event(category)), claude)
        assert (verdict.status == "accepted") == (category in claude.trailing), category


@pytest.mark.parametrize(
    ("between", "statuses"),
    [
        (rate_limit(status="allowed", overageInUse=True), ["accepted", "accepted overage"]),
        (says("More.", "m"), ["accepted", "incomplete-stream"]),
    ],
)
def test_what_claude_writes_between_turns_is_judged(tmp_path, between, statuses):
    body = """read -r _; cat "$here/stream"; until [ -e "$here/go" ]; do sleep 0.02; done
        cat "$here/between"; touch "$here/written"; read -r _ && cat "$here/stream"; read -r _; :"""
    rig = stand_in(tmp_path, body)
    rig.write("between", encode(between).decode())

    async def two_turns():
        async with rig.driver().open(replace(PLAIN, dialogue=True)) as dialogue:
            first = await dialogue.send("One?")
            rig.write("go", "")
            assert eventually((tmp_path / "written").exists)
            return first.verdict, (await dialogue.send("Two?")).verdict

    assert [" ".join([v.status, *v.flags]) for v in anyio.run(two_turns)] == statuses


def test_text_beside_a_call_stands_and_what_a_reminder_brings_is_not_used(claude):
    reminder = {"type": "text", "text": "[Your previous response had no visible output.]"}
    events = [says(), *tool_call("mcp__study__read", {}), user(reminder, isSynthetic=True)]
    stream = encode(init(tools=["mcp__study__read"]), *events, says("Ok"), result(result="Ok"))
    assert recognise(stream, claude, Expected(granted=frozenset({"read"}))).text == "Paris"


@pytest.mark.parametrize("blank_first", [False, True])
def test_a_blank_message_is_no_second_answer(claude, blank_first):
    blank = says(" ")
    blank["message"]["id"] = "2"
    messages = [blank, says()] if blank_first else [says(), blank]
    assert recognise(encode(init(), *messages, result()), claude).text == "Paris"


@pytest.mark.parametrize(
    ("error", "words", "found"),
    [
        ("rate_limit", "You've hit your session limit", "usage-limit"),
        ("rate_limit", "Your seat type doesn't include usage credits", "usage-limit"),
        ("account_on_hold", "Made up.", "usage-limit"),
        ("overloaded", "Made up.", "provider-error outage unserved"),
        ("made_up", "Made up.", "provider-error"),
    ],
)
def test_claudes_errors(claude, error, words, found):
    message = says(words, "<synthetic>") | {"error": error}
    verdict = recognise(encode(init(), message, result(is_error=True, result=words)), claude)
    assert " ".join([verdict.status, *sorted(verdict.flags)]) == found


def test_an_answer_in_the_words_of_a_limit_is_an_answer(claude):
    words = "You've hit your limit. Now using usage credits."
    verdict = recognise(encode(init(), says(words), result(result=words)), claude)
    assert (verdict.text, verdict.flags) == (words, set())


@pytest.mark.parametrize(("last", "status"), [("Paris", "accepted"), ("Rome", "incomplete-stream")])
def test_after_lost_events_only_the_session_file_can_vouch_for_the_answer(codex, last, status):
    lag = item("error", message="in-process app-server event stream lagged; dropped 3 events")
    said = record("response_item/message", role="assistant", content=[{"text": last}])
    stream = encode(THREAD, lag, MESSAGE, COMPLETED)
    assert recognise(stream, codex, rollout=session(said)).status == status


def test_a_throttle_says_when_to_try_again(codex):
    now = datetime(2031, 1, 1, tzinfo=UTC)
    stream = encode(THREAD, turn_failed("rate limit exceeded: Please try again in 1m11.05s."))
    verdict = recognise(stream, codex, Expected(now=now))
    assert verdict.flags == {Flag.OUTAGE, Flag.UNSERVED}
    assert verdict.resets_at == now.timestamp() + 72


def test_only_an_outage_says_when_to_try_again_and_a_later_one_does_not_undo_it(codex):
    expected = Expected(now=datetime(2031, 1, 1, tzinfo=UTC))
    for words, wait in (("rate limit exceeded", 5), ("Made up", None)):
        first = event("error", message=f"{words}. Try again in 5s.")
        stream = encode(THREAD, first, turn_failed("Connection failed"))
        found = recognise(stream, codex, expected).resets_at
        assert found == (wait and expected.now.timestamp() + wait)


SDK = """
declare type StdoutMessage = coreTypes.SDKMessage | Alive;
declare type Alive = {
    type: 'keep_alive';
};
export declare type SDKMessage = Novel | SDKResultMessage;
/** A comment, with a type: 'decoy' | Decoy in it. */
export declare type Novel = {
    type: 'system';
    subtype: 'novel';
};
export declare type SDKResultMessage = {
    type: 'result';
    subtype: 'success' | 'error_novel';
    is_error: boolean;
    novel?: {
        inner: string;
    };
};
export declare type SDKRateLimitInfo = {
    overageInUse?: boolean;
    errorCode?: 'credits_required' | 'novel';
    isNovel?: boolean;
};
export declare type SDKAssistantMessageError = 'rate_limit' | 'novel';
export declare type TerminalReason = 'completed';
export declare const USAGE_LIMIT_ERROR_PREFIXES: readonly ["You've hit your", 'It is novel'];
export declare const ORG_POLICY_LIMIT_PREFIXES: readonly [];
export declare const USAGE_TRANSITION_PREFIXES: readonly ['Now using credits'];
"""


@pytest.mark.slow
def test_the_script_lists_what_a_newer_sdk_adds(tmp_path):
    (file := tmp_path / "sdk.d.ts").write_text(SDK)
    command = [sys.executable, ROOT / "allowlists/missing.py", file]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (1, "")
    assert ran.stdout.splitlines() == [
        "codes: error/novel",
        "codes: errorCode/novel",
        "events: result/error_novel",
        "events: system/novel",
        "fields.rate_limit_info: isNovel",
        "fields.result: novel",
        "wording.limit: It is novel",
    ]
