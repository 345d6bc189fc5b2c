"""What holds for both formats: lines, completion, doubled keys, the watch, and any bytes at all."""

import copy
import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.canonical import pretty
from harness.streams import synthetic as s
from harness.streams.recognise import Expected, Watch, recognise, turns


def plain(client, text=s.ANSWER):
    if client == "claude":
        return [s.init(), s.says(text), s.result(result=text)]
    return [s.THREAD, s.item("agent_message", text=text), s.COMPLETED]


@pytest.fixture(params=["claude", "codex"])
def client(request):
    return request.param


@pytest.fixture
def judge(client, allowlists):
    rollout = s.session() if client == "codex" else None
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
    "value", [b"[" * 300 + b"]" * 300, b"[" * 100_000, b"9" * 5000, b"1e999"], ids=len
)
def test_a_value_beyond_reason_is_no_event(client, judge, value):
    stdout = s.encode(*plain(client))[:-2] + b',"extra":' + value + b"}"
    assert judge(stdout).status == "incomplete-stream"


def test_of_two_completions_neither_is_picked(client, judge):
    start, answer, good = plain(client)
    bad = s.result(is_error=True) if client == "claude" else s.turn_failed("No.")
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
    new = s.assistant({"type": "speech"}) if client == "claude" else s.item("speech")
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
    ],
)
def test_a_doubled_key_rejects_if_it_decides(client, judge, old, new, status):
    verdict = judge(s.encode(*plain(client)).replace(old.encode(), new.encode()))
    assert (verdict.status, verdict.tools == ()) == (status, status == "accepted")


def test_a_long_line_in_chunks_that_split_a_character(client, allowlists, judge):
    text = '😀 "result" "turn.completed" "tool_use"' * 36_000
    stdout, watch = s.encode(*plain(client, text)), Watch(allowlists[client], Expected())
    for start in range(0, len(stdout), 4099):
        assert not watch.completed
        watch.feed(stdout[start : start + 4099])
    assert (watch.completed, watch.must_end, judge(stdout).text) == (True, False, text)


def expected_of(name):
    granted = {"read_file", "send_reply"} if "codex" in name or "mcp" in name else ()
    server = "trial" if "three_turns" in name else "study"
    return Expected(formatter="formatter" in name, granted=frozenset(granted), server=server)


def test_the_watch_agrees_with_the_verdict(allowlists, recorded):
    ended = []
    for name in (name for name in recorded if not name.endswith(".rollout")):
        allowlist, rollout = allowlists[name.split("-")[0]], recorded.get(f"{name}.rollout", b"")
        for expected in (expected_of(name), Expected()):
            watch = Watch(allowlist, expected)
            for feed, data in ((watch.feed, recorded[name]), (watch.feed_rollout, rollout)):
                for start in range(0, len(data), 97):
                    feed(data[start : start + 97])
            status = recognise(recorded[name], allowlist, expected, rollout=rollout).status
            assert (watch.completed, watch.must_end) == (True, status == "tool-use"), name
            ended.append(watch.must_end)
    assert set(ended) == {True, False}


def test_the_watch_ends_a_call_on_a_key_before_any_answer(claude):
    watch = Watch(claude, Expected())
    watch.feed(s.encode(s.init(apiKeySource="ANTHROPIC_API_KEY")))
    assert (watch.completed, watch.must_end) == (False, True)


ODD = [
    None,
    True,
    -1,
    10**400,
    1e308,
    "",
    "\ud800\x1b[2J",
    "tool_use",
    [],
    {},
    [[{}]],
    {"type": []},
]


def places(value):
    """Every (container, key) inside a value."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutated(data, random):
    events = [json.loads(line) for line in data.split(b"\n") if line]
    spots = list(places(events))
    for container, key in random.sample(spots, min(len(spots), random.choice([1, 3, 30]))):
        container[key] = copy.deepcopy(random.choice(ODD))
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.randoms(use_true_random=True), st.just(b"") | st.binary(max_size=20))
def test_any_damage_gives_a_sound_verdict(allowlists, recorded, random, noise):
    name = random.choice([name for name in recorded if not name.endswith(".rollout")])
    allowlist, expected = allowlists[name.split("-")[0]], expected_of(name)
    stdout = mutated(recorded[name], random) + noise
    rollout = mutated(recorded.get(f"{name}.rollout", b""), random)
    verdict = recognise(stdout, allowlist, expected, rollout=rollout)
    statuses = {reason.status for reason in verdict.reasons}
    assert isinstance(verdict.text, str) == (not statuses)
    assert verdict.tools != () or not statuses & {"unrecognised-event", "tool-use"}
    names = [*verdict.unknown_fields, *verdict.events, *verdict.offered, *(verdict.tools or ())]
    assert all(text.isprintable() for text in names + [r.detail for r in verdict.reasons])
    assert pretty(dataclasses.asdict(verdict) | {"flags": sorted(verdict.flags)})
    assert b"".join(turns(stdout, allowlist)).rstrip() == stdout.rstrip()
    watch = Watch(allowlist, expected)
    watch.feed(stdout)
    watch.feed_rollout(rollout)
    assert not watch.must_end or statuses & {"tool-use", "wrong-billing"}
