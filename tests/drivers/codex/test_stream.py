from datetime import datetime, timedelta, timezone

import pytest
from drivers.streams.formats import recognise

from harness.conversation import ToolCall, ToolResult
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
from harness.record.status import Flag, Usage

TOOLS = Expected(granted=frozenset({"read_file", "send_reply"}))
PLAIN = encode(THREAD, MESSAGE, COMPLETED)
MODELS = {"0.146.1": "gpt-5.6-sol", "0.155.1": "gpt-6-astra", "0.177.3": "gpt-6.3-astra"}
ZONE = timezone(timedelta(hours=-5))
NOW = datetime(2031, 3, 1, 8, 0, 30, tzinfo=ZONE)


@pytest.fixture
def judge(codex, recorded):
    def judge(name):
        stdout, rollout = recorded[f"codex-{name}"], recorded[f"codex-{name}.rollout"]
        return recognise(stdout, codex, TOOLS, rollout=rollout)

    return judge


@pytest.mark.parametrize("version", MODELS)
def test_the_session_file_shows_what_the_stream_hides(judge, version):
    plain = judge(f"{version}-text")
    assert (plain.text, plain.tools, plain.model) == ("ok", (), MODELS[version])
    assert (plain.usage, plain.plan_used_percent) == (Usage(100, 20, 10), 41)
    hidden = judge(f"{version}-exec")
    assert (hidden.status, hidden.tools, hidden.text) == ("tool-use", ("exec",), None)
    assert judge(f"{version}-commentary").status == "no-answer"


@pytest.mark.parametrize("version", MODELS)
def test_a_granted_call_is_counted_once(judge, version):
    verdict = judge(f"{version}-mcp")
    assert (verdict.text, verdict.tools) == ("ok", ("read_file",))
    assert verdict.calls == (
        (ToolCall("read_file", {"path": "a.txt"}), ToolResult("read_file done")),
    )


@pytest.mark.parametrize(
    ("name", "status", "tools"),
    [
        ("unoffered", "tool-use", ("shell",)),
        ("image", "tool-use", ("image_generation_call",)),
        ("compaction", "incomplete-stream", ("read_file",)),
        ("resume", "accepted", ("read_file",)),
    ],
)
def test_recorded(judge, name, status, tools):
    verdict = judge(f"0.177.3-{name}")
    assert (verdict.status, verdict.tools) == (status, tools)


def test_an_error_that_a_study_tool_returns_is_only_a_result(judge):
    verdict = judge("0.177.3-toolerror")
    assert (verdict.status, verdict.calls[0][1]) == ("accepted", ToolResult("no such file", True))


def test_a_result_cut_for_the_model_is_the_harnesss_fault(codex):
    cut = "a…38009 tokens truncated…z"
    rollout = session(record("response_item/function_call_output", output=[{"text": cut}]))
    for returned, status in (("a to z", "harness-error"), (cut, "accepted")):
        call = item("mcp_tool_call", server="study", tool="read_file", status="completed")
        call["item"]["result"] = {"content": [{"type": "text", "text": returned}]}
        stream = encode(THREAD, call, MESSAGE, COMPLETED)
        assert recognise(stream, codex, TOOLS, rollout=rollout).status == status


@pytest.mark.parametrize("rollout", [None, b"", session()[:-9], b"junk\n" + session()])
def test_without_a_whole_session_file_the_tools_are_unknown(codex, rollout):
    verdict = recognise(PLAIN, codex, rollout=rollout)
    assert (verdict.status, verdict.tools) == ("accepted", None)


def test_a_call_of_an_unknown_kind_is_tool_use(codex):
    rollout = session(record("response_item/teleport", call_id="1"))
    verdict = recognise(PLAIN, codex, rollout=rollout)
    assert (verdict.status, verdict.tools) == ("tool-use", ("teleport",))


def test_a_change_of_model_within_a_turn(codex):
    rollout = session(record("turn_context", model="model-2"))
    assert recognise(PLAIN, codex, rollout=rollout).status == "wrong-model"


def test_the_answer_is_the_last_message_that_is_not_commentary(codex):
    first, last = (item("agent_message", text=f'{{"n":{n}}}') for n in (1, 2))
    aside = item("agent_message", text="Bye.", phase="commentary")
    assert recognise(encode(THREAD, first, last, aside, COMPLETED), codex).text == '{"n":2}'


def test_a_failed_turn_with_exit_0_is_never_an_answer(codex):
    verdict = recognise(encode(THREAD, MESSAGE, turn_failed("No.")), codex, exit_code=0)
    assert (verdict.status, verdict.text) == ("provider-error", None)


def test_a_tool_item_with_a_doubled_id_counts_once(codex, recorded):
    verdict = recognise(recorded["codex-0.146.1-web_search"], codex)
    assert verdict.tools == ("web_search",)
    assert {reason.status for reason in verdict.reasons} == {"tool-use"}


@pytest.mark.parametrize(
    ("words", "reset"),
    [
        ("at Mar 2nd, 2031 9:05 AM", datetime(2031, 3, 2, 9, 5, tzinfo=ZONE)),
        ("at 9:05 AM", datetime(2031, 3, 1, 9, 5, tzinfo=ZONE)),
        ("at 12:05 PM", datetime(2031, 3, 1, 12, 5, tzinfo=ZONE)),
        ("in 1 day 3 hours 8 minutes", NOW + timedelta(days=1, hours=3, minutes=8)),
        ("at Feb 31st, 2031 9:05 AM", None),
        ("in 99999999999999 days", None),
        ("later", None),
    ],
)
def test_the_reset_is_read_where_it_can_be(codex, words, reset):
    stream = encode(THREAD, turn_failed(f"You\u2019ve hit your usage limit. Try again {words}."))
    verdict = recognise(stream, codex, Expected(now=NOW), exit_code=1)
    assert (verdict.status, verdict.resets_at) == ("usage-limit", reset and reset.timestamp())


def test_the_session_file_gives_the_exact_reset(judge):
    verdict = judge("0.177.3-limit")
    assert (verdict.status, verdict.resets_at) == ("usage-limit", 1_900_000_000)


def test_a_passing_throttle_is_not_the_plans_limit(codex):
    failure = turn_failed("exceeded retry limit, last status: 429 Too Many Requests")
    assert recognise(encode(THREAD, failure), codex, exit_code=1).status == "provider-error"


def test_zero_usage_means_not_reported(codex):
    end = COMPLETED | {"usage": {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0}}
    assert recognise(encode(THREAD, MESSAGE, end), codex).usage == Usage()


def test_the_shapes_of_the_live_service_are_known(codex):
    usage = {"input_tokens": 9900, "cached_input_tokens": 0, "output_tokens": 5}
    usage |= {"cache_write_input_tokens": 0, "reasoning_output_tokens": 0}
    notice = "Skill descriptions were shortened to fit the 2% skills context budget."
    stream = encode(
        THREAD | {"thread_id": "x"},
        event("turn.started"),
        item("error", id="item_0", message=notice),
        item("reasoning", id="item_1", text="Hm."),
        item("agent_message", id="item_2", text="Paris"),
        COMPLETED | {"usage": usage},
    )
    verdict = recognise(stream, codex)
    assert (verdict.text, verdict.unknown_fields, verdict.flags) == ("Paris", (), {Flag.WARNING})
    assert (verdict.model, verdict.usage) == (None, Usage(9900, 0, 5))
