"""Streams that are wrong in one way each: every status that applies, and what is said of tools."""

import pytest
from drivers.streams.formats import recognise
from msgspec.structs import replace

from harness.drivers.claude.synthetic import (
    assistant,
    event,
    init,
    rate_limit,
    result,
    says,
    tool_call,
    user,
)
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.synthetic import encode
from harness.record.status import Flag, Usage


def added(content, **fields):
    return event("user", message={"content": content}, **fields)


SCHEMA, FORMATTER = Expected(formatter=True), "StructuredOutput"
READ, WIRE = Expected(granted=frozenset({"read"})), "mcp__study__read"
CALL, DONE = tool_call(WIRE, {})
SPENT = rate_limit(status="rejected", resetsAt=1)
CLI_ERROR = says("It went wrong.", "<synthetic>") | {"error": "unknown"}
SEARCH = {"type": "server_tool_use", "id": "1"}
FAILED = result(is_error=True)
OUTAGE = result(is_error=True, api_error_status=503)
USE_THE_FORMATTER = added("[structured-output-enforce] Call the tool.")
SAY_SOMETHING = added("[Your previous response had no visible output.]")


def statuses(verdict):
    return " ".join(dict.fromkeys(reason.status for reason in verdict.reasons))


def message(line, **fields):
    return line | {"message": line["message"] | fields}


INCOMPLETE = {
    "init without a model": [init(model=None), says(), result()],
    "init without tools": [init(tools=None), says(), result()],
    "a message before init": [says(), init(), result()],
    "no init": [result(result="")],
    "two inits": [init(), init(), says(), result()],
    "a message without a model": [init(), says(model=""), result()],
    "content that is no list": [init(), message(says(), content="Paris"), says(), result()],
    "a block without text": [init(), says(None), says(), result()],
    "a message by the CLI": [init(), says("Hm.", "<synthetic>"), says(), result()],
    "a message cut off": [init(), says() | {"aborted": True}, result()],
    "two answers": [init(), says(), message(says(), id="2"), result()],
    "an added turn as a string": [init(), added("Go on."), says(), result()],
    "an added turn as a block": [init(), user({"type": "text", "text": "Go"}), says(), result()],
    "a reminder of no formatter": [init(), USE_THE_FORMATTER, says(), result()],
    "an empty added turn": [init(), added([]), says(), result()],
    "a marked turn": [init(), user({"type": "thinking"}, isSynthetic=True), says(), result()],
    "no is_error": [init(), says(), result(is_error=None)],
    "another stop reason": [init(), says(), result(stop_reason="pause_turn")],
    "a stop for a tool": [init(), says(), result(stop_reason="tool_use")],
    "a result of no block": [init(), says("It is "), says("Paris."), result()],
    "a spent plan but no failure": [init(), SPENT],
}


@pytest.mark.parametrize("name", INCOMPLETE)
def test_an_incomplete_stream_never_claims_no_tools(claude, name):
    verdict = recognise(encode(*INCOMPLETE[name]), claude)
    assert (statuses(verdict), verdict.text, verdict.tools) == ("incomplete-stream", None, None)


@pytest.mark.parametrize(
    "events",
    [
        [says(), result(stop_reason="refusal")],
        [says(), result(stop_reason="max_tokens")],
        [says(" \n"), result(result="")],
        [says("No."), added("Try again.", refusal_retry=True), message(says(), id="2"), result()],
        [user({"type": "text", "text": "Output token limit hit."}), says(), result()],
        [CLI_ERROR | {"error": "max_output_tokens"}, result(is_error=True)],
    ],
)
def test_no_answer(claude, events):
    verdict = recognise(encode(init(), *events), claude)
    assert (statuses(verdict), verdict.tools) == ("no-answer", ())


@pytest.mark.parametrize(
    ("events", "found"),
    [
        ([CLI_ERROR, result()], "provider-error"),
        ([CLI_ERROR, event("system/api_retry"), result()], "provider-error"),
        ([event("result/error_max_turns")], "provider-error"),
        ([SPENT], "usage-limit provider-error incomplete-stream"),
        (
            [rate_limit(status="rejected", errorCode="credits_required")],
            "usage-limit provider-error incomplete-stream",
        ),
        ([says(), SPENT, result(stop_reason="max_tokens")], "no-answer provider-error"),
    ],
)
def test_failures_with_exit_1(claude, events, found):
    verdict = recognise(encode(init(), *events), claude, exit_code=1)
    assert statuses(verdict) == found
    assert len(verdict.reasons) == len(found.split())


@pytest.mark.parametrize(
    ("events", "found"),
    [
        ([OUTAGE], "provider-error outage unserved"),
        ([says(), OUTAGE], "provider-error outage"),
        ([event("system/thinking_tokens"), OUTAGE], "provider-error outage"),
        (
            [CLI_ERROR | {"error": "overloaded"}, CLI_ERROR, FAILED],
            "provider-error outage unserved",
        ),
        ([rate_limit(status="rejected", errorCode="credits_required"), FAILED], "usage-limit"),
        ([rate_limit(status="allowed", errorCode="credits_required"), FAILED], "provider-error"),
    ],
)
def test_why_a_call_failed_and_whether_the_model_had_begun(claude, events, found):
    verdict = recognise(encode(init(), *events), claude)
    assert " ".join([verdict.status, *sorted(verdict.flags)]) == found


def test_on_overage_only_a_429_is_the_plans_limit(claude):
    overage = rate_limit(status="rejected", resetsAt=1, isUsingOverage=True)
    for code, status in ((429, "usage-limit"), (500, "provider-error")):
        end = result(is_error=True, api_error_status=code)
        assert recognise(encode(init(), overage, end), claude).status == status


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([CLI_ERROR, result(errors=["One", "two"])], "One; two"),
        ([CLI_ERROR, result(result="Overloaded")], "Overloaded"),
        ([CLI_ERROR, result(result="")], "unknown"),
        ([SPENT, FAILED | {"errors": ["Spent"]}], "Spent"),
        ([SPENT, FAILED], "the plan's limit was reached"),
        ([FAILED | {"stop_reason": "refusal", "errors": ["No"]}], "No"),
        ([FAILED | {"stop_reason": "refusal"}], "the model refused"),
    ],
)
def test_the_cause_of_a_failure_is_the_clis_fullest(claude, events, cause):
    assert [r.detail for r in recognise(encode(init(), *events), claude).reasons] == [cause]


MET = tool_call(FORMATTER, {"a": "é", "b": None})
VALUE = {"structured_output": {"a": "é", "b": None}}
OUT_OF_TURNS = event("result/error_max_turns")


@pytest.mark.parametrize(
    ("events", "status"),
    [
        ([OUT_OF_TURNS], "no-answer"),
        ([OUT_OF_TURNS, result()], "no-answer"),
        ([*MET, OUT_OF_TURNS], "provider-error"),
        ([result(is_error=True)], "provider-error"),
        ([*MET, result()], "incomplete-stream"),
        ([USE_THE_FORMATTER, *MET, result(**VALUE)], "accepted"),
        ([USE_THE_FORMATTER, USE_THE_FORMATTER, *MET, result(**VALUE)], "no-answer"),
        ([added("Go on."), *MET, result(**VALUE)], "incomplete-stream"),
        ([*MET, added("Go on."), result(**VALUE)], "incomplete-stream"),
        ([*MET, SAY_SOMETHING, result(**VALUE)], "accepted"),
        ([SAY_SOMETHING, *MET, result(**VALUE)], "no-answer"),
        ([*MET, result(stop_reason="pause_turn", **VALUE)], "incomplete-stream"),
        ([event("system/permission_denied", tool_name=FORMATTER), result()], "harness-error"),
    ],
)
def test_faults_around_the_formatter(claude, events, status):
    assert recognise(encode(init(tools=[FORMATTER]), *events), claude, SCHEMA).status == status


def test_the_formatters_last_value_is_the_answer(claude):
    for before, flags in (([], set()), (tool_call(FORMATTER, {}), {Flag.FORMATTER_RETRY})):
        stream = encode(init(tools=[FORMATTER]), *before, *MET, result(**VALUE))
        verdict = recognise(stream, claude, SCHEMA)
        assert (verdict.text, verdict.flags) == ('{"a":"é","b":null}', flags)


@pytest.mark.parametrize(
    ("events", "end", "tools"),
    [
        ([says() | {"parent_tool_use_id": "1"}] * 2, {}, ("sub-agent",)),
        ([assistant(SEARCH)], {}, ("server_tool_use",)),
        ([assistant(SEARCH | {"name": "web"}), DONE], {}, ("web",)),
        ([*tool_call("Bash", {}), event("tool_progress", tool_name="Bash")], {}, ("Bash",)),
        (tool_call("", {}), {}, ("a tool with no name",)),
        ([event("tool_progress")], {}, ("a tool with no name",)),
        ([event("system/hook_started")], {}, ("system/hook_started",)),
        ([], {"permission_denials": [{"tool_name": "Bash"}]}, ("Bash",)),
        (tool_call("Task", {}), {"subagent_stats": {"spawned": 1}}, ("Task",)),
    ],
)
def test_each_ungranted_call_is_named_once(claude, events, end, tools):
    verdict = recognise(encode(init(), *events, says(), result(**end)), claude)
    assert (verdict.status, verdict.tools) == ("tool-use", tools)


def test_tool_use_does_not_hide_another_counter(claude):
    stream = encode(init(), *tool_call("Bash", {}), says(), result(queued_turn_count=1))
    assert statuses(recognise(stream, claude)) == "tool-use incomplete-stream"


@pytest.mark.parametrize(
    ("events", "end", "found"),
    [
        ([CALL], {}, "incomplete-stream"),
        ([CALL, CALL, DONE], {}, "incomplete-stream"),
        ([CALL, DONE], {"permission_denials": [{"tool_name": WIRE}]}, "harness-error"),
        ([CALL, DONE], {"modelUsage": {"model-1": {"provider": None}}}, ""),
        ([user({"type": "thinking"})], {}, ""),
    ],
)
def test_with_a_granted_tool(claude, events, end, found):
    start = init(tools=[WIRE], mcp_servers=[{"name": "other", "status": "failed"}])
    assert statuses(recognise(encode(start, *events, says(), result(**end)), claude, READ)) == found


@pytest.mark.parametrize(
    ("events", "stated", "text"),
    [
        ([says("\n"), says()], "Paris", "\nParis"),
        ([says(), message(says(" "), id="2")], "", "Paris"),
        ([says(), CALL, DONE, SAY_SOMETHING, says("Rome"), CALL, DONE], "", "Paris"),
    ],
)
def test_which_text_is_the_answer(claude, events, stated, text):
    stream = encode(init(tools=[WIRE]), *events, result(result=stated))
    assert recognise(stream, claude, READ).text == text


def test_a_block_whose_class_is_a_status(claude):
    table = replace(claude, items=claude.items | {"fallback": "wrong-model"})
    stream = encode(init(), assistant({"type": "fallback", "to": "x"}), says(), result())
    verdict = recognise(stream, table)
    assert (statuses(verdict), verdict.unknown_fields) == ("wrong-model", ())


def test_unknown_fields_are_named_at_every_depth(claude):
    start = init(mcp_servers=[{"name": "a", "new": 1}])
    end = result(usage={"new": 1}, modelUsage={"model-1": {"new": 1}})
    table = replace(claude, fields=claude.fields | {"mcp_servers": ("name",)})
    stream = encode(start, assistant({"type": "text", "text": "Paris", "new": 1}), end)
    assert recognise(stream, table).unknown_fields == (
        "result.modelUsage.*.new",
        "result.usage.new",
        "system/init.mcp_servers.new",
        "text.new",
    )


def test_what_is_not_reported_is_unknown_and_adds_nothing(claude):
    verdict = recognise(encode(init(), result(usage={"input_tokens": 5})), claude)
    assert (verdict.model, verdict.usage) == (None, Usage(5))


@pytest.mark.parametrize(
    ("share", "percent"),
    [(0.0, 0), (0.999, 99), (1.5, 100), (-0.5, None), (2.0**53, None), ("1", None)],
)
def test_the_share_of_the_plan_that_is_used(claude, share, percent):
    verdict = recognise(encode(init(), rate_limit(utilization=share)), claude)
    assert verdict.plan_used_percent == percent
