"""What holds for both formats: lines, completion, doubled keys, the watch, and any bytes at all."""

import pytest
from drivers.streams.formats import recognise, watching
from drivers.streams.fuzz import check, damaged, expected_of
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.drivers.claude import synthetic as claude_events
from harness.drivers.codex import synthetic as codex_events
from harness.drivers.streams import synthetic as s
from harness.drivers.streams.reader import Expected


def plain(client, text=s.ANSWER):
    if client == "claude":
        return [claude_events.init(), claude_events.says(text), claude_events.result(result=text)]
    return [
        codex_events.THREAD,
        codex_events.item("agent_message", text=text),
        codex_events.COMPLETED,
    ]


@pytest.fixture(params=["claude", "codex"])
def client(request):
    return request.param


@pytest.fixture
def judge(client, allowlists):
    rollout = codex_events.session() if client == "codex" else None
    return lambda stdout, **more: recognise(stdout, allowlists[client], rollout=rollout, **more)


def test_output_cut_anywhere_is_incomplete_and_its_tools_unknown(client, judge):
    short, long = s.encode(*plain(client)), s.encode(*plain(client, "x" * 70_000))
    for stdout in (long[:65_536], *(short[:end] for end in range(len(short) - 1))):
        verdict = judge(stdout)
        assert (verdict.status, verdict.text, verdict.tools) == ("incomplete-stream", None, None)
    assert judge(short[:-1]).tools == ()


@pytest.mark.parametrize(
    "line",
    [b"Welcome!", b"42", b"[]", b"{}", b'{"type":7}', b'{"type":"\xff"}', b'{"type":"a","n":NaN}'],
)
def test_a_line_that_is_no_event_is_named(client, judge, line):
    start, *rest = plain(client)
    assert judge(s.encode(start, b"", b" \r", *rest, b"")).status == "accepted"
    (reason,) = judge(s.encode(start, b"", line, *rest)).reasons
    assert (reason.status, reason.detail) == ("incomplete-stream", "line 3: not an event")


@pytest.mark.parametrize(
    "value",
    [
        b"[" * 200 + b"]" * 200,
        b'{"a":' * 300 + b"1" + b"}" * 300,
        b"[" * 300 + b"]" * 300 + b',"extra":1',
        b"[" * 100_000,
        b"9" * 5000,
        b"1e999",
    ],
    ids=len,
)
def test_a_value_beyond_reason_is_no_event(client, judge, value):
    stdout = s.encode(*plain(client))[:-2] + b',"extra":' + value + b"}"
    assert judge(stdout).status == "incomplete-stream"


def test_a_line_too_deep_in_one_reading_is_no_event_in_any(codex):
    line = s.encode(codex_events.item("web_search"))[:-2] + b',"a":%b,"a":1}' % (
        b"[" * 300 + b"]" * 300
    )
    stdout = s.encode(codex_events.THREAD, line, codex_events.MESSAGE, codex_events.COMPLETED)
    assert recognise(stdout, codex).status == "incomplete-stream"


def test_of_two_completions_neither_is_picked(client, judge):
    start, answer, good = plain(client)
    bad = (
        claude_events.result(is_error=True)
        if client == "claude"
        else codex_events.turn_failed("No.")
    )
    for ends in ((good, good), (good, bad), (bad, good)):
        verdict = judge(s.encode(start, answer, *ends))
        assert verdict.text is None
        assert "incomplete-stream" in {reason.status for reason in verdict.reasons}


@pytest.mark.parametrize(
    "text", ["a\u2028b\u2029c\x85d\r\n", "\ud83d", "HTTP 429: You've hit your usage limit.", " a "]
)
def test_the_answer_is_kept_exactly_whatever_it_says(client, judge, text):
    assert judge(s.encode(*plain(client, text))).text == text


def test_an_exit_code_is_a_fault_unless_the_harness_caused_it(client, judge):
    stdout = s.encode(*plain(client))
    assert judge(stdout, exit_code=None).status == "accepted"
    assert judge(stdout, exit_code=1).status == "provider-error"


def test_every_fault_is_listed_and_unknown_names_are_kept(client, judge):
    start, answer, _ = plain(client)
    stdout = s.encode(start | {"newField": 1, "me@example.org": 1}, s.event("new/kind"), answer)
    verdict = judge(stdout, exit_code=2)
    assert [reason.detail for reason in verdict.reasons] == [
        "the CLI exited with code 2",
        "the stream has no completion event",
        "line 2: unknown event: new/kind",
    ]
    assert len(verdict.unknown_fields) == 2
    assert ".newField" in repr(verdict.unknown_fields)
    assert "example.org" not in repr(verdict)


def test_an_unknown_item_is_not_taken_for_an_empty_answer(client, judge):
    start, _, end = plain(client, "")
    new = (
        claude_events.assistant({"type": "speech"})
        if client == "claude"
        else codex_events.item("speech")
    )
    verdict = judge(s.encode(start, new, end))
    assert (verdict.status, verdict.tools) == ("unrecognised-event", None)


def test_a_flood_of_faults_makes_a_small_verdict(judge):
    assert len(repr(judge(s.encode(*(s.event(f"new{n}") for n in range(2000)))))) < 5000


@pytest.mark.parametrize(
    ("client", "old", "new", "status"),
    [
        ("claude", '"is_error":false', '"is_error":true,"is_error":false', "provider-error"),
        ("claude", '"is_error":false', '"is_error":false,"is_error":false', "incomplete-stream"),
        ("claude", '"type":"text"', '"type":"tool_use","type":"text"', "tool-use"),
        ("claude", '"is_error":false', '"is_error":false,"uuid":"a","uuid":"b"', "accepted"),
        ("codex", '"text":"Paris"', '"text":"Rome","text":"Paris"', "incomplete-stream"),
        ("codex", '"text":"Paris"', '"text":"Paris","text":""', "incomplete-stream"),
        ("codex", '"text":', '"type":"web_search","text":', "tool-use"),
        ("codex", '"text":', '"type":"reasoning","type":"web_search","text":', "incomplete-stream"),
        ("codex", '"text":', '"id":"a","id":"b","text":', "accepted"),
        ("codex", '"text":', '"id":{},"id":"b","text":', "accepted"),
        ("codex", '"text":', '"id":"a","id":"b","id":"c","text":', "incomplete-stream"),
        ("codex", '"text":"Paris"', '"text":"","text":" "', "no-answer"),
    ],
)
def test_a_doubled_key_rejects_if_it_decides(client, judge, old, new, status):
    verdict = judge(s.encode(*plain(client)).replace(old.encode(), new.encode()))
    assert (verdict.status, verdict.tools == ()) == (status, status == "accepted")


@pytest.mark.parametrize("types", [(b"web_search", b"reasoning"), (b"reasoning", b"web_search")])
def test_a_call_under_either_value_of_a_doubled_key_is_listed(codex, types):
    line = b'{"type":"item.completed","item":{"type":"%b","type":"%b"}}' % types
    stdout = s.encode(codex_events.THREAD, line, codex_events.MESSAGE, codex_events.COMPLETED)
    assert recognise(stdout, codex).tools == ("web_search",)


def test_the_names_of_unknown_events_are_scrubbed_and_still_counted(judge):
    stdout = s.encode(s.event("a@example.org"), s.event("b@example.org"))
    assert judge(stdout).events == {"<e-mail>": 2}


def test_a_long_line_in_chunks_that_split_a_character(client, allowlists, judge):
    text = '😀 "result" "turn.completed" "tool_use"' * 36_000
    stdout, watch = s.encode(*plain(client, text)), watching(allowlists[client], Expected())
    for start in range(0, len(stdout), 4099):
        assert not watch.completed
        watch.feed(stdout[start : start + 4099])
    assert (watch.completed, watch.must_end, judge(stdout).text) == (True, False, text)


def test_the_watch_agrees_with_the_verdict(allowlists, recorded):
    ended = []
    for name in (name for name in recorded if not name.endswith(".rollout")):
        allowlist, rollout = allowlists[name.split("-")[0]], recorded.get(f"{name}.rollout", b"")
        for expected in (expected_of(name), Expected()):
            watch = watching(allowlist, expected)
            for feed, data in ((watch.feed, recorded[name]), (watch.feed_rollout, rollout)):
                for start in range(0, len(data), 97):
                    feed(data[start : start + 97])
            status = recognise(recorded[name], allowlist, expected, rollout=rollout).status
            assert (watch.completed, watch.must_end) == (True, status == "tool-use"), name
            ended.append(watch.must_end)
    assert set(ended) == {True, False}


def test_the_watch_ends_a_call_on_a_key_before_any_answer(claude):
    watch = watching(claude, Expected())
    watch.feed(s.encode(claude_events.init(apiKeySource="ANTHROPIC_API_KEY")))
    assert (watch.completed, watch.must_end) == (False, True)


def test_the_watch_ends_a_call_for_a_reason_outside_its_output(claude):
    assert watching(claude, Expected(), halted=lambda: True).must_end


@pytest.mark.parametrize("category", ["tool_progress", "system/permission_denied"])
def test_the_watch_ends_a_call_on_any_notice_of_a_tool(claude, category):
    watch = watching(claude, Expected())
    watch.feed(s.encode(s.event(category, tool_name="Bash")))
    assert watch.must_end


@pytest.mark.parametrize(
    "record",
    [
        codex_events.record("inter_agent_communication"),
        codex_events.record("response_item/teleport_call"),
        codex_events.record("response_item/teleport", call_id="1"),
    ],
)
def test_the_watch_ends_a_call_on_any_sign_of_one_in_the_session_file(codex, record):
    watch = watching(codex, Expected())
    watch.feed_rollout(s.encode(record))
    assert watch.must_end


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.randoms(use_true_random=True), st.just(b"") | st.binary(max_size=20))
def test_any_damage_gives_a_sound_verdict(allowlists, recorded, random, noise):
    name = random.choice([name for name in recorded if not name.endswith(".rollout")])
    stdout = damaged(recorded[name], random) + noise
    rollout = damaged(recorded.get(f"{name}.rollout", b""), random)
    check(stdout, rollout, allowlists[name.split("-")[0]], expected_of(name))
