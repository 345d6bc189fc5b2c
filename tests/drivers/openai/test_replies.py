"""The replies that compatible servers give."""

import json
from email.utils import formatdate

import pytest
from drivers.rig import Shelf, ask
from hypothesis import given
from hypothesis import strategies as st

from harness.drivers.openai.driver import ApiDriver
from harness.drivers.openai.reply import Response, read_reply
from harness.drivers.protocol import Request
from harness.study.providers import Provider

from steps import in_order, saved_reply

NOW = 1_900_000_000


def driver(vendor):
    provider = Provider("openai-api", "m", base_url=vendor.api_url, api_key_env="K")
    return ApiDriver(provider, {"K": "none"})


def read(status, body, headers=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return read_reply(Response(status, headers or {}, data, NOW), (), served=False).verdict


def completion(content, finish="stop"):
    return {"choices": [{"finish_reason": finish, "message": {"content": content}}]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "status", "text"),
    [
        ("finish-eos", "accepted", "PONG"),
        ("content-parts", "accepted", "PONG"),
        ("think-tags", "accepted", "PING"),
        ("policy-refusal", "no-answer", None),
        ("throttle", "provider-error", None),
    ],
)
def test_a_reported_reply(vendor, name, status, text):
    vendor.script = in_order(saved_reply(name))
    verdict = ask(driver(vendor))
    assert (verdict.status, verdict.text) == (status, text)


def test_reasoning_goes_back_in_the_tool_round_and_no_further(vendor):
    vendor.script = in_order(saved_reply("reasoning-with-call"), saved_reply("think-tags"))
    verdict = ask(driver(vendor), Request("", toolbox=Shelf()))
    assert (verdict.text, verdict.unknown_fields) == ("PING", ())
    assert vendor.requests[1].body["messages"][1]["reasoning_content"] == "r"


def test_reasoning_that_never_ends_is_no_answer(vendor):
    vendor.script = in_order("<think>It is Paris, or")
    assert ask(driver(vendor)).status == "no-answer"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("\n<think>\nHm.\n</think>\n\nParis", "Paris"),
        ("Hm.\n</think>\n\nParis", "Paris"),
        ("[THINK]Hm.[/THINK]Paris", "Paris"),
        ("<think>a</think><think>b</think>Paris", "Paris"),
        ([{"type": "text", "text": "Par"}, {"type": "output_text", "text": "is"}], "Paris"),
        ("Close it with `</think>`.", "Close it with `</think>`."),
        ("Write <think>this</think> first.", "Write <think>this</think> first."),
        ("<thinking>As asked.</thinking> Paris", "<thinking>As asked.</thinking> Paris"),
        (" Paris\n", " Paris\n"),
    ],
)
def test_reasoning_is_left_out_and_nothing_else(content, text):
    assert read(200, completion(content)).text == text


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (completion("Paris", "STOP"), "accepted"),
        (completion("Paris", None), "incomplete-stream"),
        (completion("Par", "model_length"), "no-answer"),
        (completion("Par", "error"), "provider-error"),
        (completion([{"type": "refusal", "refusal": "No."}]), "no-answer"),
        (completion([{"type": "image_url"}]), "unrecognised-event"),
        (completion(7), "unrecognised-event"),
        ({"error": {"code": 402, "message": "Add credits."}}, "usage-limit"),
    ],
)
def test_other_endings(body, status):
    assert read(200, body).status == status


@pytest.mark.parametrize(
    "body",
    [
        {"object": "error", "message": "Too long.", "code": 400},
        {"error": "Bad Request", "message": "Too long."},
        {"error": "Too long."},
        {"detail": "Too long."},
        {"detail": [{"loc": ["body"], "msg": "Too long."}]},
        {"message": {"detail": [{"msg": "Too long."}]}},
        {"errors": [{"message": "Too long."}]},
        [{"error": {"message": "Too long."}}],
        b"Too long.",
    ],
)
def test_an_errors_message_is_found(body):
    assert [reason.detail for reason in read(400, body).reasons] == ["HTTP 400: Too long."]


@pytest.mark.parametrize(
    ("headers", "message", "seconds"),
    [
        ({"retry-after": "7"}, "Try again in 2s.", 7),
        ({"retry-after-ms": "1500", "retry-after": "9"}, "", 2),
        ({"retry-after": formatdate(NOW + 90, usegmt=True)}, "", 90),
        ({"retry-after": "nan"}, "Please try again in 6m0s.", 360),
        ({}, "Please retry after 20 seconds.", 20),
        ({}, "Try again in 350ms.", 1),
        ({"retry-after": "soon"}, "Try again later.", None),
    ],
)
def test_when_to_try_again(headers, message, seconds):
    verdict = read(429, {"error": {"message": message}}, headers)
    assert verdict.resets_at == (seconds and NOW + seconds)


KEYS = "error errors detail message code type choices content finish_reason text tool_calls"
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "stop", "error", "text"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
)


@pytest.mark.slow
@given(st.sampled_from([200, 400, 429]), VALUES)
def test_any_body_gets_a_verdict(status, body):
    for each in (body, completion(body), {"choices": [body]}):
        verdict = read(status, each)
        assert (verdict.text is None) == bool(verdict.reasons)
