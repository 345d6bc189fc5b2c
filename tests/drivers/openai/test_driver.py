import os

import anyio
import pytest

from harness.conversation import MAX_REQUESTS_PER_TURN, ToolCall, ToolResult, ToolSpec, UsageLimit
from harness.drivers.openai.driver import ApiDriver
from harness.drivers.protocol import Request
from harness.drivers.rehearsal import loopback
from harness.drivers.rehearsal.wire import json_response
from harness.errors import RefusedError
from harness.study.providers import Limits, Provider

from steps import HttpError, answer, cut, hang, in_order
from studies import Loopback

KEY = "made-up/key-for-tests"
PLAIN = Request("Be brief.")


class Tools:
    specs = (ToolSpec("look", "Look.", {"type": "object"}),)

    def call(self, call):
        return ToolResult("found")


def talk(url, request=PLAIN, prompts=("Hello.",), key=KEY, model="small"):
    driver = ApiDriver(Provider("openai-api", model, base_url=url, api_key_env="K"), {"K": key})

    async def run():
        ready = await driver.prepare(request, prompts[0])
        async with driver.open(request) as session:
            return ready.facts, [await session.send(prompt) for prompt in prompts]

    return anyio.run(run)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("Yes.", "accepted"),
        (UsageLimit(), "usage-limit"),
        (HttpError(402), "usage-limit"),
        (HttpError(429), "provider-error"),
        (HttpError(401, KEY), "provider-error"),
        (HttpError(500, f"Bad {KEY}"), "provider-error"),
        (HttpError(307, headers={"location": "/v1/chat/completions"}), "provider-error"),
        (f"You sent {KEY}", "provider-error"),
        (cut("Half"), "provider-error"),
        (answer("Half", stop="length"), "no-answer"),
        (answer({"refusal": "No."}), "no-answer"),
        (" ", "no-answer"),
        (ToolCall("shell"), "tool-use"),
        (answer("Yes.", stop="novel"), "incomplete-stream"),
        pytest.param("x" * 3_000_000, "output-limit", id="long"),
    ],
)
def test_one_request_gets_its_status_and_the_key_is_not_kept(step, status):
    with Loopback(in_order(step)) as service:
        facts, (turn,) = talk(service.api_url)
    assert (turn.verdict.status, len(service.requests)) == (status, 1)
    assert (turn.verdict.text is not None) == (status == "accepted")
    assert turn.verdict.login_lost == (step == HttpError(401, KEY))
    assert KEY not in repr((facts, turn))


def test_a_silent_service_times_out():
    with Loopback(in_order(hang())) as service:
        _, (turn,) = talk(service.api_url, Request("", limits=Limits(timeout_seconds=0.2)))
    assert (turn.verdict.status, turn.verdict.tools) == ("timeout", None)


def test_usage_is_per_turn_and_the_model_is_the_one_named():
    with Loopback(in_order(ToolCall("look"), "One.", answer("Two.", model="other"))) as service:
        _, turns = talk(service.api_url, Request("", toolbox=Tools()), ("a", "b"))
    found = [(t.verdict.tools, t.verdict.usage.input_tokens, t.verdict.model) for t in turns]
    assert found == [(("look",), 200, "small"), ((), 100, "other")]


@pytest.mark.slow
def test_a_tool_loop_ends():
    with Loopback(in_order(ToolCall("look"))) as service:
        _, (turn,) = talk(service.api_url, Request("", toolbox=Tools()))
    assert (turn.verdict.status, len(service.requests)) == ("output-limit", MAX_REQUESTS_PER_TURN)


def test_the_process_environment_adds_nothing(monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: ambient\nAuthorization: ambient")
    sent, respond = [], loopback.Loopback._respond
    monkeypatch.setattr(
        loopback.Loopback, "_respond", lambda s, r: sent.append(r.headers) or respond(s, r)
    )
    with Loopback(in_order("Yes.")) as service:
        facts, _ = talk(service.api_url.replace("//", "//user:ambient@"))
    assert facts.endpoint == service.api_url
    assert sent[0]["authorization"] == f"Bearer {KEY}"
    assert "ambient" not in str(sent[0])


@pytest.mark.parametrize("key", ["", "two words"])
def test_an_unusable_key_is_refused_before_a_call(key):
    with Loopback(in_order("Yes.")) as service, pytest.raises(RefusedError, match="variable K"):
        talk(service.api_url, key=key)
    assert not service.requests


@pytest.mark.skipif("HARNESS_TEST_API_URL" not in os.environ, reason="needs a local model server")
def test_a_real_local_model():
    prompts = ("What is the capital of France?", "And what is the capital of Italy?")
    url, model = os.environ["HARNESS_TEST_API_URL"], os.environ["HARNESS_TEST_API_MODEL"]
    _, turns = talk(url, PLAIN, prompts, model=model)
    for turn in turns:
        print(turn.verdict)
        assert turn.verdict.status == "accepted"
        assert turn.verdict.model
        assert turn.verdict.usage.output_tokens


@pytest.mark.parametrize(
    ("usage", "content", "status"),
    [
        ({"prompt_tokens": 2048}, "No idea.", "provider-error"),
        ({"prompt_tokens": 4096}, "", "provider-error"),
        ({"prompt_tokens": 3000}, "No idea.", "provider-error"),
        ({"prompt_tokens": 4400}, "Yes.", "accepted"),
        ({"prompt_tokens": 0}, "Yes.", "accepted"),
        ({"prompt_tokens": 300, "prompt_tokens_details": {"cached_tokens": 5000}}, "Y", "accepted"),
    ],
)
def test_a_prompt_that_the_server_cut_is_not_held_against_the_model(usage, content, status):
    body = {"choices": [{"finish_reason": "stop", "message": {"content": content}}], "usage": usage}
    with Loopback(lambda _: json_response(200, body)) as service:
        _, (turn,) = talk(service.api_url, prompts=["Is it in the text? " * 900])
    assert turn.verdict.status == status
    assert all("cut the prompt" in reason.detail for reason in turn.verdict.reasons)
