"""Events and switches that only the real Claude Code can vouch for."""

import time
from dataclasses import replace

import anyio
import pytest
from drivers.rig import CLIENTS, PLAIN, SCHEMA, Shelf, ask, converse, details

from harness.conversation import ToolCall, ToolSpec
from harness.drivers.rehearsal.audit import audit
from harness.record.status import Flag

from releases import NEWEST, RELEASES
from steps import answer, in_order

pytestmark = pytest.mark.cli
CLAUDE = NEWEST[0]


def test_overage_that_is_in_use_is_flagged(installed, vendor):
    headers = {"overage-in-use": "true", "overage-status": "allowed"}
    named = {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}
    vendor.script = in_order(answer("Paris.", headers=named))
    verdict = ask(installed(CLAUDE).driver())
    assert (verdict.text, verdict.flags, verdict.unknown_fields) == ("Paris.", {Flag.OVERAGE}, ())


def test_prose_is_one_try_at_the_formatter(installed, vendor):
    vendor.script = in_order("Paris.", {"why": "It is.", "city": "Paris"})
    verdict = ask(installed(CLAUDE).driver(), replace(PLAIN, schema=SCHEMA))
    assert verdict.text == '{"why":"It is.","city":"Paris"}'
    assert verdict.flags == {Flag.FORMATTER_RETRY}


def test_a_dialogue_goes_on_though_events_follow_each_result(installed):
    switch = ("[env]\n", '[env]\nCLAUDE_CODE_EMIT_SESSION_STATE_EVENTS = "1"\n')
    driver = installed(CLAUDE).driver(switch)
    turns, late = converse(driver, replace(PLAIN, dialogue=True), "One?", "Two?", "Three?")
    assert ([turn.verdict.text for turn in turns], late) == (["Paris."] * 3, ())
    assert all("system/session_state_changed" in turn.verdict.events for turn in turns)


class Wordy(Shelf):
    specs = (ToolSpec("look", "Look at a shelf.\n" * 400 + "End.", {"type": "object"}),)


@pytest.mark.parametrize("release", NEWEST)
def test_a_long_description_arrives_whole(release, installed, vendor):
    ask(installed(release).driver(), replace(PLAIN, toolbox=Wordy()))
    assert Wordy.specs[0].description in vendor.requests[0].texts


def test_the_audit_finds_a_description_that_is_shortened_but_not_one_that_is_normalised(installed):
    tools = Wordy()
    tools.specs += (ToolSpec("measure", "In m\u00b2\u2026\u200b", {"type": "object"}),)
    request = replace(PLAIN, toolbox=tools)
    found = anyio.run(audit, installed(RELEASES[0]).driver(), request, CLIENTS)
    assert found.problems == ("it shortens or alters the description of the tool look",)


class Slow(Shelf):
    def call(self, call):
        time.sleep(2)
        return super().call(call)


def test_the_profile_decides_how_long_a_tool_is_waited_for(installed, vendor):
    """The CLI's own limit is a minute, which is too long to sit through here."""
    rig, found = installed(CLAUDE), []
    for edits in ([('TIMEOUT = "86400000"', 'TIMEOUT = "1000"')], []):
        vendor.script = in_order(ToolCall("look"), "An atlas.")
        verdict = ask(rig.driver(*edits), replace(PLAIN, toolbox=Slow()))
        assert verdict.calls, details(verdict)
        found += [result.text == Slow.text for _, result in verdict.calls]
    assert found == [False, True]
