"""Calls through the real CLIs, judged by what the loopback service received."""

import json
import time
from dataclasses import replace

import anyio
import pytest
from drivers.rig import PLAIN, SCHEMA, Shelf, ask, converse, details, prepare

from harness.conversation import ToolCall
from harness.drivers.codex.driver import MODELS_PAGE
from harness.drivers.protocol import Request
from harness.drivers.rehearsal.wire import EMAIL
from harness.errors import RefusedError
from harness.record.status import Flag, Status

from releases import NEWEST, RELEASES
from steps import HttpError, answer, custom_tool_call, in_order

CLAUDE, CODEX = NEWEST
VALUE = {"why": "It is.", "city": "Paris"}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.cli
def test_a_call_sends_the_prompt_alone_on_the_subscription(release, installed, vendor):
    rig = installed(release)
    planted = vendor.plant(rig.environ)
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY", "OPENAI_API_KEY")
    rig.environ |= dict.fromkeys(keys, "sk-made-up")
    rig.environ |= {"ANTHROPIC_BASE_URL": vendor.api_url, "ANTHROPIC_MODEL": "other"}
    head = f"/cost {planted.mentions}\r\n\u2028\U0001f9ea "
    prompt = head + "x" * (256 * 1024 - len(head.encode()) - 2) + " \n"
    before = rig.leftovers

    verdict = ask(rig.driver(), PLAIN, prompt)

    assert (verdict.reasons, verdict.text, verdict.tools) == ((), "Paris.", ())
    (request,) = vendor.requests
    assert (request.credential, request.tools) == ("subscription", ())
    assert request.model == verdict.model != "other"
    assert request.texts.count(prompt) == request.texts.count(PLAIN.system) == 1
    assert planted.sent(json.dumps(request.body)) == planted.started() == []
    assert rig.leftovers == before


@pytest.mark.parametrize(
    ("release", "profile"), [*((r, "isolated") for r in RELEASES), *((r, "stock") for r in NEWEST)]
)
@pytest.mark.cli
def test_a_server_error_is_not_retried(release, profile, installed, vendor):
    vendor.script = in_order(HttpError(500), "Paris.")
    verdict = ask(installed(release).driver(profile=profile))
    assert (verdict.status, len(vendor.requests)) == (Status.PROVIDER_ERROR, 1)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.cli
def test_a_dialogue_keeps_its_history_and_gets_a_long_result_whole(release, installed, vendor):
    rig, shelf = installed(release), Shelf('é\n"x' * 80_000)
    steps, seen = in_order(ToolCall("look", {"at": "maps"}), "An atlas.", "Yes."), []
    vendor.script = lambda shown: seen.append(shown) or steps(shown)
    del rig.environ["NO_PROXY"]  # the tool server is reached all the same

    request = replace(PLAIN, toolbox=shelf, dialogue=True)
    turns, late = converse(rig.driver(), request, "What is there?", "/sure?")

    first, second = (turn.verdict for turn in turns)
    assert (first.reasons, second.reasons, late) == ((), (), ())
    assert (first.text, first.tools, second.text, second.tools) == (
        "An atlas.",
        ("look",),
        "Yes.",
        (),
    )
    assert shelf.calls == [ToolCall("look", {"at": "maps"})]
    assert [m.text for m in seen[-1].messages if m.text] == [
        "What is there?",
        shelf.text,
        "An atlas.",
        "/sure?",
    ]
    assert [request.tools for request in vendor.requests] == [vendor.requests[0].tools] * 3
    assert (first.usage.output_tokens, second.usage.output_tokens) == (20, 10)
    if rig.client == "claude":
        assert first.usage.cost_microusd == 2 * second.usage.cost_microusd > 0
    assert rig.leftovers == []


@pytest.mark.parametrize("release", NEWEST)
@pytest.mark.cli
def test_a_result_too_long_to_pass_whole_is_the_harness_s_fault(release, installed, vendor):
    vendor.script = in_order(ToolCall("look"), "An atlas.")
    verdict = ask(installed(release).driver(), replace(PLAIN, toolbox=Shelf("x" * 400_001)))
    assert verdict.status is Status.HARNESS_ERROR
    assert "look returned 400,001 bytes" in details(verdict)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.cli
def test_the_formatter_gets_the_schema_in_its_own_order(release, installed, vendor):
    seen = []
    vendor.script = lambda shown: seen.append(shown) or VALUE
    verdict = ask(installed(release).driver(), replace(PLAIN, schema=SCHEMA))
    assert json.loads(verdict.text) == VALUE
    (shown,) = seen
    assert shown.schema == {key: value for key, value in SCHEMA.items() if key != "$schema"}
    assert list(shown.schema["properties"]) == ["why", "city"]
    assert vendor.requests[0].tools == (("StructuredOutput",) if "claude" in release else ())


@pytest.mark.parametrize("dialogue", [False, True])
@pytest.mark.cli
def test_the_formatter_has_only_its_tries(dialogue, installed, vendor):
    vendor.script = lambda _: {"city": 7}
    request = replace(PLAIN, schema=SCHEMA, formatter_tries=3, dialogue=dialogue)
    assert ask(installed(CLAUDE).driver(), request).status is Status.NO_ANSWER
    assert len(vendor.requests) == 3


@pytest.mark.parametrize("release", NEWEST)
@pytest.mark.cli
def test_direct_mode_and_an_empty_system_prompt_add_nothing(release, installed, vendor):
    seen = []
    vendor.script = lambda shown: seen.append(shown) or json.dumps(VALUE)
    verdict = ask(installed(release).driver(), Request("", SCHEMA, "direct"))
    assert json.loads(verdict.text) == VALUE
    assert (seen[0].schema, vendor.requests[0].tools) == (None, ())
    assert seen[0].system == "You are a helpful assistant."
    assert sum(map(len, vendor.requests[0].texts)) < 1500


@pytest.mark.parametrize(("release", "model"), [(CLAUDE, "claude-sonnet-5"), (CODEX, "gpt-5.5")])
@pytest.mark.cli
def test_the_model_the_effort_and_a_long_system_prompt_arrive(release, model, installed, vendor):
    system = "Rule. " * 34_000 + "End."
    verdict = ask(installed(release).driver(model=model, effort="high"), Request(system))
    (request,) = vendor.requests
    assert verdict.model == request.model == model
    assert '"effort": "high"' in json.dumps(request.body)
    assert system in request.texts


@pytest.mark.cli
def test_codex_takes_the_default_and_the_efforts_of_the_service_s_catalogue(installed, vendor):
    rig = installed(CODEX)
    bundled = rig.driver()
    before = prepare(bundled)
    entry = anyio.run(bundled.checked).release.pages[MODELS_PAGE]["models"][0]
    levels = entry["supported_reasoning_levels"][:1]
    newer = {"slug": "newer", "priority": 0, "supported_reasoning_levels": levels}
    vendor.pages = {MODELS_PAGE: {"models": [entry | newer]}}

    driver = rig.driver()
    ready = prepare(driver)
    assert ready.model == ask(driver).model == vendor.requests[0].model == "newer"
    assert ready.facts.catalogue_sha256 != before.facts.catalogue_sha256
    assert vendor.requests[0].tools == ()
    with pytest.raises(RefusedError, match="newer has no effort 'high'"):
        prepare(rig.driver(effort="high"))


@pytest.mark.cli
def test_a_model_that_the_catalogue_lacks_gets_no_tools_either(installed, vendor):
    verdict = ask(installed(CODEX).driver(model="unlisted"))
    assert (verdict.reasons, verdict.flags) == ((), {Flag.WARNING})
    assert [(request.model, request.tools) for request in vendor.requests] == [("unlisted", ())]


@pytest.mark.parametrize("release", [r for r in RELEASES if "codex" in r])
@pytest.mark.parametrize("profile", ["isolated", "stock"])
@pytest.mark.cli
def test_a_call_that_codex_hides_is_tool_use_and_ends_the_loop(release, profile, installed, vendor):
    def loop(_):
        time.sleep(0.05)  # no model answers at once
        return answer(custom_tool_call("exec", "text(1 + 1)"))

    vendor.script = loop
    driver = installed(release, launcher=True).driver(profile=profile)  # its child must end too
    (turn,), _ = converse(driver, PLAIN, "Hello.")
    assert (turn.verdict.status, turn.exit_code) == (Status.TOOL_USE, None)
    assert "exec" in turn.verdict.tools
    assert b"exec" not in turn.stdout
    assert len(vendor.requests) < 10


@pytest.mark.cli
def test_an_answer_that_repeats_the_account_s_address_is_flagged(installed, vendor):
    vendor.script = lambda _: f"You are {EMAIL.upper()}."
    rig = installed(CLAUDE)
    verdict = ask(rig.driver())
    assert (verdict.reasons, verdict.flags) == ((), {Flag.ACCOUNT_EMAIL})
