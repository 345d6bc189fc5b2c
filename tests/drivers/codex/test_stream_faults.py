"""Streams and session files that are wrong in one way each."""

import calendar
from datetime import UTC, datetime

import pytest
from drivers.streams.formats import recognise
from msgspec.structs import replace

from harness.drivers.codex.synthetic import (
    COMPLETED,
    MESSAGE,
    THREAD,
    encode,
    event,
    item,
    record,
    session,
    turn_failed,
)
from harness.drivers.streams.reader import Expected
from harness.record.status import Flag

READ = Expected(granted=frozenset({"read"}))
LIMIT = "You've hit your usage limit."
CUT_OFF = "Reconnecting... 1/5 (Incomplete response returned, reason: max_output_tokens)"
REFUSED = (
    "tool call error: tool call failed for `study/read`\n\nCaused by:\n"
    "    MCP tool arguments must be a JSON object, got [1]"
)
GRANTED = {"namespace": "mcp__study__", "name": "read"}
SHORTENED = record("response_item/function_call_output", output="a…9 tokens truncated…z")
ASIDE = item("agent_message", text="Let me look.", phase="commentary")
WARNING = item("error", message="Skill descriptions were shortened")
LAG = item("error", message="in-process app-server event stream lagged")


def call(stage="completed", **fields):
    fields = {"server": "study", "tool": "read", "result": {}, "status": "completed"} | fields
    return item("mcp_tool_call", **fields) | {"type": f"item.{stage}"}


def failed_call(message):
    return call(result=None, status="failed", error={"message": message})


def limits(**fields):
    return record("event_msg/token_count", rate_limits=fields)


def said(text):
    return record("response_item/message", role="assistant", content=[{"text": text}])


def judge(codex, events, records=(), end=COMPLETED):
    return recognise(encode(THREAD, *events, end), codex, READ, rollout=session(*records))


def statuses(verdict):
    return " ".join(dict.fromkeys(reason.status for reason in verdict.reasons))


@pytest.mark.parametrize(
    ("events", "found", "tools"),
    [
        ([MESSAGE], "", ()),
        ([MESSAGE | {"type": "item.started"}], "no-answer", ()),
        ([item("agent_message"), MESSAGE], "incomplete-stream", None),
        ([MESSAGE, event("error", message="Reconnecting... 1/5")], "incomplete-stream", None),
        ([event("error", message=CUT_OFF), MESSAGE], "no-answer", ()),
        ([MESSAGE, call()], "", ("read",)),
        ([call()], "no-answer", ("read",)),
        ([MESSAGE, call(), ASIDE], "no-answer", ("read",)),
        ([call("started"), MESSAGE], "incomplete-stream", ("read",)),
        ([call("started"), call("started"), call(), call(), MESSAGE], "", ("read", "read")),
        ([call("started"), call("started"), call(), MESSAGE], "incomplete-stream", ("read",) * 2),
        ([MESSAGE, event("error", message="No.")], "provider-error", ()),
        ([failed_call(REFUSED), MESSAGE], "", ("read",)),
        ([failed_call("user cancelled MCP tool call"), MESSAGE], "harness-error", ("read",)),
    ],
)
def test_streams(codex, events, found, tools):
    verdict = judge(codex, events)
    assert (statuses(verdict), verdict.tools) == (found, tools)


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([MESSAGE, ASIDE, call()], "Paris"),
        ([MESSAGE, call(), call()], "Paris"),
        ([ASIDE, call()], "Let me look."),
    ],
)
def test_text_before_a_call_stands_if_nothing_follows(codex, events, text):
    assert judge(codex, events).text == text


@pytest.mark.parametrize(
    ("events", "rollout", "found"),
    [
        ([MESSAGE], session(said("Paris"), said(" ")), ""),
        ([MESSAGE], encode(said("Paris")), "incomplete-stream"),
        ([], session(said("Paris")), "incomplete-stream"),
    ],
    ids=["a blank last message", "half a session file", "the answer was lost"],
)
def test_after_lost_events(codex, events, rollout, found):
    verdict = recognise(encode(THREAD, LAG, *events, COMPLETED), codex, rollout=rollout)
    assert statuses(verdict) == found


@pytest.mark.parametrize(
    ("events", "kind", "found"),
    [
        ([], "usage_limit_exceeded", "usage-limit"),
        ([], {"http_connection_failed": {"http_status_code": 400}}, "provider-error"),
        ([], {"http_connection_failed": {"http_status_code": 402}}, "usage-limit"),
        (
            [],
            {"http_connection_failed": {"http_status_code": None}},
            "provider-error outage unserved",
        ),
        ([WARNING], "server_overloaded", "provider-error cli-warning outage unserved"),
        ([item("reasoning"), WARNING], "server_overloaded", "provider-error cli-warning outage"),
    ],
)
def test_why_a_turn_failed_and_whether_the_model_had_begun(codex, events, kind, found):
    end = record("event_msg/task_complete", error={"codex_error_info": kind})
    verdict = recognise(encode(THREAD, *events, turn_failed("No.")), codex, rollout=encode(end))
    assert " ".join([verdict.status, *sorted(verdict.flags)]) == found


def test_an_item_before_the_opening_event(codex):
    assert recognise(encode(MESSAGE, THREAD, COMPLETED), codex).status == "incomplete-stream"


def test_a_retry_notice_before_the_answer_is_only_flagged(codex):
    verdict = judge(codex, [event("error", message="Reconnecting... 1/5"), MESSAGE])
    assert (verdict.text, verdict.flags, verdict.login_lost) == ("Paris", {"retry-notice"}, False)


@pytest.mark.parametrize(
    ("events", "end", "found"),
    [
        ([event("retrying"), MESSAGE], COMPLETED, ""),
        ([MESSAGE, event("retrying")], COMPLETED, "incomplete-stream"),
        ([MESSAGE], event("turn.spent"), "provider-error"),
        ([item("handover"), MESSAGE], COMPLETED, "wrong-model"),
    ],
)
def test_classes_that_only_a_studys_own_allowlist_uses(codex, events, end, found):
    more = {"retrying": "retry", "turn.spent": "out-of-turns"}
    table = replace(codex, events=codex.events | more)
    table = replace(table, items=codex.items | {"handover": "wrong-model"})
    assert statuses(judge(table, events, end=end)) == found


def test_a_lost_login_is_not_forgotten_by_a_later_error(codex):
    lost = event("error", message="unexpected status 401 Unauthorized")
    assert judge(codex, [lost], end=turn_failed("No.")).login_lost
    assert not judge(codex, [], end=turn_failed("No.")).login_lost


@pytest.mark.parametrize(
    ("events", "records", "found", "tools"),
    [
        ([], [record("new")], "unrecognised-event", None),
        ([], [b'{"type":"response_item","type":"event_msg"}'], "", None),
        ([], [SHORTENED], "", ()),
        (
            [],
            [record("response_item/function_call", namespace="mcp__studyX", name="read")],
            "tool-use",
            ("mcp__studyX__read",),
        ),
        (
            [call()],
            [SHORTENED, record(SHORTENED["type"] + "/function_call_output")],
            "harness-error",
            ("read",),
        ),
        ([], [record("response_item/function_call", **GRANTED)], "", ("read",)),
        (
            [],
            [record("response_item/custom_tool_call", **GRANTED)],
            "tool-use",
            ("mcp__study__read",),
        ),
        (
            [call(), call()],
            [record("response_item/web_search_call")],
            "tool-use",
            ("web_search_call",),
        ),
    ],
)
def test_session_files(codex, events, records, found, tools):
    verdict = judge(codex, [*events, MESSAGE], records)
    assert (statuses(verdict), verdict.tools) == (found, tools)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_session_file_without_its_model_or_its_end_proves_nothing(codex, kept):
    rollout = session().splitlines()[kept]
    assert recognise(encode(THREAD, MESSAGE, COMPLETED), codex, rollout=rollout).tools is None


@pytest.mark.parametrize(
    ("used", "credits", "end", "flagged"),
    [
        (100.0, True, COMPLETED, True),
        (99.5, True, COMPLETED, False),
        (100.0, False, COMPLETED, False),
        (100.0, True, turn_failed(LIMIT), False),
    ],
)
def test_an_answer_on_a_spent_plan_with_credits_is_overage(codex, used, credits, end, flagged):
    windows = {"primary": {"used_percent": None}, "secondary": {"used_percent": used}}
    records = [limits(**windows, credits={"has_credits": credits}), limits()]
    assert judge(codex, [MESSAGE], records, end).flags == ({Flag.OVERAGE} if flagged else set())


def test_a_spent_plan_resets_with_the_last_of_its_spent_windows(codex):
    pairs = {"a": (100, 10), "b": (100, 20), "c": (99, 30)}
    spent = limits(**{n: {"used_percent": p, "resets_at": at} for n, (p, at) in pairs.items()})
    assert judge(codex, [], [spent], turn_failed(LIMIT)).resets_at == 20
    assert judge(codex, [], [spent], turn_failed("No.")).resets_at is None


def test_an_answer_on_credits_says_when_the_plan_resets(codex):
    spent = limits(primary={"used_percent": 100, "resets_at": 10}, credits={"has_credits": True})
    assert judge(codex, [MESSAGE], [spent]).resets_at == 10


def test_a_reset_in_any_month(codex):
    expected = Expected(now=datetime(2031, 1, 1, tzinfo=UTC))
    for month in range(1, 13):
        words = f"{LIMIT} Try again at {calendar.month_abbr[month]} 2nd, 2031 9:05 AM."
        verdict = recognise(encode(THREAD, turn_failed(words)), codex, expected)
        assert verdict.resets_at == datetime(2031, month, 2, 9, 5, tzinfo=UTC).timestamp()
