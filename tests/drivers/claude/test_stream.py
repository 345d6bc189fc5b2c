import pytest
from drivers.streams.formats import recognise, turns

from harness.conversation import ToolCall, ToolResult
from harness.drivers.claude.synthetic import (
    assistant,
    event,
    init,
    rate_limit,
    result,
    says,
    tool_call,
)
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.synthetic import encode
from harness.record.status import Flag, Usage

SCHEMA = Expected(formatter=True)
READ = Expected(granted=frozenset({"read"}))
WITH_READ = init(tools=["mcp__study__read"])


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("2.1.278-thinking", "accepted"),
        ("2.1.358-strict_text", "accepted"),
        ("2.1.278-max_tokens", "no-answer"),
        ("2.1.358-max_tokens", "no-answer"),
        ("2.1.278-empty_then_text", "no-answer"),
        ("2.1.358-empty_then_text", "no-answer"),
        ("2.1.358-cut", "incomplete-stream"),
        ("2.1.358-formatter_second", "accepted"),
        ("2.1.358-formatter_never", "no-answer"),
        ("2.1.358-formatter_late", "accepted"),
    ],
)
def test_recorded(claude, recorded, name, status):
    verdict = recognise(recorded[f"claude-{name}"], claude, Expected(formatter="formatter" in name))
    assert (verdict.status, verdict.unknown_fields) == (status, ())


def test_the_answer_is_every_block_though_the_result_has_one(claude, recorded):
    assert recognise(recorded["claude-2.1.278-multi_block"], claude).text == "Part one. Part two."


def test_a_result_that_differs_from_the_message_is_no_answer_of_the_model(claude):
    for events in ([says("Rome"), result()], [result()], [says(), result(result="")]):
        assert recognise(encode(init(), *events), claude).status == "incomplete-stream"


def test_the_formatter_gives_the_answer_and_its_tries_are_bounded(claude, recorded):
    stream = recorded["claude-2.1.358-formatter_second"]
    verdict = recognise(stream, claude, SCHEMA)
    assert (verdict.text, verdict.tools, verdict.flags) == ('{"n":1}', (), {Flag.FORMATTER_RETRY})
    once = Expected(formatter=True, formatter_tries=1)
    assert recognise(stream, claude, once).status == "no-answer"


def test_structured_output_must_be_what_the_formatter_was_given(claude):
    start, call = init(tools=["StructuredOutput"]), tool_call("StructuredOutput", {"n": 1})
    for events, n in ((call, 2), ([], 1), (call[:1], 1)):
        end = result(stop_reason="tool_use", structured_output={"n": n})
        assert recognise(encode(start, *events, end), claude, SCHEMA).status == "incomplete-stream"


@pytest.mark.parametrize(
    "events",
    [
        [init(apiKeySource="ANTHROPIC_API_KEY"), says(), result()],
        [init(apiKeySource="/login managed key"), says(), result()],
        [init(served_by_anthropic=False), says(), result()],
        [init(), says(), result(modelUsage={"model-1": {"provider": "bedrock"}})],
    ],
)
def test_wrong_billing(claude, events):
    assert recognise(encode(*events), claude).status == "wrong-billing"


def test_overage_is_kept_and_flagged(claude):
    overage = rate_limit(status="rejected", resetsAt=1_900_000_000, isUsingOverage=True)
    verdict = recognise(encode(init(), says(), overage, result()), claude)
    assert (verdict.text, verdict.flags) == ("Paris", {Flag.OVERAGE})
    assert verdict.resets_at == 1_900_000_000
    refusal = result(is_error=True, stop_reason="refusal")
    assert recognise(encode(init(), overage, refusal), claude, exit_code=1).status == "no-answer"


@pytest.mark.parametrize(
    ("sign", "paid"),
    [
        (rate_limit(status="rejected", overageStatus="allowed"), True),
        (rate_limit(status="rejected", overageStatus="allowed_warning"), True),
        (rate_limit(status="rejected", overageStatus="rejected"), False),
        (rate_limit(status="allowed", overageStatus="allowed"), False),
        (event("system/informational", content="Now using usage credits"), True),
        (event("system/informational", content="Made up."), False),
    ],
)
def test_overage_that_no_field_states_outright(claude, sign, paid):
    verdict = recognise(encode(init(), sign, says(), result()), claude)
    assert (verdict.text, verdict.flags) == ("Paris", {Flag.OVERAGE} if paid else set())


@pytest.mark.parametrize("status", ["allowed", "allowed_warning"])
def test_a_plan_with_overage_switched_off_is_healthy(claude, status):
    windows = {"five_hour": {"utilization": 0.1}, "seven_day": {"utilization": 0.58}}
    plan = rate_limit(status=status, overageStatus="rejected", resetsAt=1, unifiedWindows=windows)
    verdict = recognise(encode(init(), says(), plan, result()), claude)
    assert (verdict.status, verdict.flags, verdict.resets_at) == ("accepted", set(), None)
    assert verdict.plan_used_percent == 58


def test_the_plans_limit_differs_from_a_throttle_and_from_a_lost_login(claude, recorded):
    limit, throttle, login = (
        recognise(recorded[f"claude-2.1.358-{name}"], claude, exit_code=1)
        for name in ("strict_rate_limit_rejected", "http_429_always", "strict_http_401")
    )
    assert (limit.status, limit.resets_at) == ("usage-limit", 1798180268)
    assert "UTC" not in limit.reasons[0].detail
    assert (throttle.status, throttle.resets_at) == ("provider-error", None)
    assert (login.status, login.login_lost, throttle.login_lost) == ("provider-error", True, False)


def test_an_error_called_a_success_is_never_an_answer(claude):
    verdict = recognise(encode(init(), says(), result(is_error=True)), claude, exit_code=0)
    assert (verdict.status, verdict.text) == ("provider-error", None)
    assert "Paris" not in repr(verdict)


@pytest.mark.parametrize(
    ("asked", "answered", "status"),
    [
        ("claude-opus-5[1m]", "claude-opus-5", "accepted"),
        ("claude-haiku-4-5", "claude-haiku-4-5-20251001", "accepted"),
        ("claude-opus-5", "claude-opus-5-6", "wrong-model"),
    ],
)
def test_the_model_that_answers(claude, asked, answered, status):
    verdict = recognise(encode(init(model=asked), says(model=answered), result()), claude)
    assert (verdict.status, verdict.model) == (status, answered)


def test_a_granted_call_is_listed_and_text_before_it_is_not_the_answer(claude):
    call = tool_call("mcp__study__read", {"path": "a"}, "no such file", is_error=True)
    progress = event("tool_progress", tool_name="mcp__study__read")
    stream = encode(WITH_READ, says("Let me look."), call[0], progress, call[1], says(), result())
    verdict = recognise(stream, claude, READ)
    assert (verdict.text, verdict.tools) == ("Paris", ("read",))
    assert verdict.calls == ((ToolCall("read", {"path": "a"}), ToolResult("no such file", True)),)


@pytest.mark.parametrize(
    "events",
    [
        [init()],
        [WITH_READ | {"mcp_servers": [{"name": "study", "status": "failed"}]}],
        [WITH_READ, event("system/permission_denied", tool_name="mcp__study__read")],
        [WITH_READ, *tool_call("mcp__study__read", {}, "<persisted-output>\nOutput too large")],
    ],
)
def test_a_granted_tool_that_did_not_work_is_the_harnesss_fault(claude, events):
    assert recognise(encode(*events, says(), result()), claude, READ).status == "harness-error"


@pytest.mark.parametrize("name", ["read", "mcp__other__read", "mcp__study__write"])
def test_only_the_granted_name_is_granted(claude, name):
    verdict = recognise(encode(WITH_READ, *tool_call(name, {}), says(), result()), claude, READ)
    assert (verdict.status, verdict.tools, verdict.calls) == ("tool-use", (name,), ())


def test_a_declared_tool_may_be_offered_but_not_called(claude):
    expected, start = Expected(declared=frozenset({"Clock"})), init(tools=["Clock"])
    verdict = recognise(encode(start, says(), result()), claude, expected)
    assert (verdict.status, verdict.offered) == ("accepted", ("Clock",))
    called = encode(start, *tool_call("Clock", {}), says(), result())
    assert recognise(called, claude, expected).status == "tool-use"


def test_a_message_from_a_sub_agent_is_tool_use(claude):
    stream = encode(init(), says() | {"parent_tool_use_id": "1"}, result())
    assert recognise(stream, claude).status == "tool-use"


def test_a_dialogue_is_recognised_turn_by_turn(claude, recorded):
    stream = recorded["claude-2.1.358-mcp_three_turns"]
    expected = Expected(granted=frozenset({"read_file", "send_reply"}), server="trial")
    parts = turns(stream, claude)
    assert b"".join(parts) == stream
    assert [len(recognise(part, claude, expected).calls) for part in parts] == [2, 1, 1]
    assert turns(stream + b'{"type":', claude)[3:] == [b'{"type":']
    assert recognise(stream, claude, expected).status == "incomplete-stream"


@pytest.mark.parametrize("bad", [True, -1, "7", 2**53, 10**30, 1.5, {}])
def test_usage_that_is_no_count_is_unknown(claude, bad):
    usage = {"input_tokens": bad, "output_tokens": bad}
    verdict = recognise(encode(init(), says(), result(usage=usage)), claude)
    assert (verdict.status, verdict.usage) == ("accepted", Usage())


def having(names, value=0):
    return dict.fromkeys(names.split(), value)


def test_the_shapes_of_the_live_service_are_known(claude):
    """As published from live calls. No loopback service produces them."""
    ids = having("session_id uuid", "x")
    start = init(model="claude-opus-5", tools=["StructuredOutput"], agents=list("abcd"), **ids)
    start |= having("mcp_servers skills slash_commands", []) | having(
        """analytics_disabled product_feedback_disabled capabilities fast_mode_disabled_reason
        messaging_socket_path cwd permissionMode claude_code_version output_style fast_mode_state
        betas effort scratchpad_path worker_epoch powershell_path terminal_slash_commands
        plugin_errors plugin_warnings mcp_server_errors"""
    )
    start["plugins"] = [having("name path source version", "x")]
    thinking = event("system/thinking_tokens", estimated_tokens=9, estimated_tokens_delta=9, **ids)
    usage = having("service_tier speed inference_geo", "standard") | {
        "input_tokens": 2,
        "cache_creation_input_tokens": 900,
        "cache_read_input_tokens": 100,
        "output_tokens": 2262,
        "cache_creation": having("ephemeral_1h_input_tokens ephemeral_5m_input_tokens"),
        "server_tool_use": having("web_search_requests web_fetch_requests"),
        "output_tokens_details": {"thinking_tokens": 9},
        "iterations": [having("type input_tokens output_tokens cache_creation")],
    }

    def live(block):
        line = assistant(block, "claude-opus-5") | having("timestamp request_id", "x") | ids
        line["message"] |= having(
            "container stop_details diagnostics stop_reason stop_sequence context_management", None
        ) | {"input_transformations": [], "type": "message", "role": "assistant", "usage": usage}
        return line | {"parent_tool_use_id": None, "wire_tool_inputs": {"toolu_01": {"n": 1}}}

    call, done = tool_call("StructuredOutput", {"n": 1}, "Structured output provided successfully")
    windows = having("five_hour seven_day", {"resetsAt": 1, "utilization": 0.2})
    plan = rate_limit(status="allowed", isUsingOverage=False, unifiedWindows=windows)
    plan["rate_limit_info"] |= having("rateLimitType resetsAt overageStatus overageResetsAt")
    per_model = {"provider": "firstParty"} | having(
        """inputTokens outputTokens cacheReadInputTokens cacheCreationInputTokens thinkingTokens
        webSearchRequests canonicalModel costBasis costUSD contextWindow maxOutputTokens"""
    )
    end = result(structured_output={"n": 1}, usage=usage, total_cost_usd=1.68, **ids) | having(
        """ttft_ms ttft_stream_ms time_to_request_ms first_content_frame_ms queued_turn_count
        result_index api_error_status terminal_reason fast_mode_state fast_mode_disabled_reason
        num_turns duration_ms duration_api_ms first_stream_post_ms first_stream_post_ack_ms
        first_stream_post_queue_wait_ms"""
    )
    end["permission_denials"] = []
    end["modelUsage"] = having("claude-opus-5 claude-haiku-4-5-20251001", per_model)
    end["subagent_stats"] = {
        **having("spawned started_in_background max_depth spawned_by_subagents completed failed"),
        "requested": having("background foreground unset"),
        "by_type": {},
        "killed": having("parent user system"),
        "refused": having("depth_limit concurrency_limit budget"),
    }
    stream = encode(
        *(start, thinking, thinking),
        live({"type": "thinking", "thinking": "Hm.", "signature": "x"}),
        live({"type": "redacted_thinking", "data": "x"}),
        live({"type": "text", "text": "Here it is."}),
        live(call["message"]["content"][0] | {"caller": {"type": "direct"}}),
        *(done | having("tool_use_result timestamp", "x"), plan | ids, end),
    )
    verdict = recognise(stream, claude, SCHEMA)
    assert (verdict.reasons, verdict.unknown_fields) == ((), ())
    assert (verdict.text, verdict.tools, verdict.model) == ('{"n":1}', (), "claude-opus-5")
    assert verdict.accounting_models == ("claude-haiku-4-5-20251001", "claude-opus-5")
    assert verdict.usage == Usage(1002, 100, 2262, 1_680_000)
    assert verdict.events["system/thinking_tokens"] == 2
