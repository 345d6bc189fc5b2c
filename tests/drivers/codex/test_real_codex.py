"""Wording and fields that only the real Codex can vouch for."""

from dataclasses import replace

import pytest
from drivers.rig import PLAIN, Rig, Shelf, ask

from harness.conversation import ToolCall
from harness.record.status import Flag

from releases import RELEASES, client_of, executable
from steps import answer, in_order
from studies import Loopback

ON_CREDITS = {
    "x-codex-primary-used-percent": "100",
    "x-codex-primary-window-minutes": "300",
    "x-codex-credits-has-credits": "true",
    "x-codex-credits-unlimited": "false",
}


@pytest.mark.parametrize("release", [r for r in RELEASES if client_of(r) == "codex"])
@pytest.mark.cli
def test_malformed_arguments_reject_nothing_and_credits_are_flagged(release, tmp_path):
    call = {"type": "function_call", "namespace": "mcp__study", "name": "look"}
    calls = [answer(call | {"arguments": text}) for text in ("[1]", "null", '{"at":', "")]
    shelf = Shelf()
    with Loopback(in_order(*calls, answer("Done.", headers=ON_CREDITS))) as service:
        chosen = {"HARNESS_CODEX": str(executable(release))}
        rig = Rig("codex", tmp_path, service.environ(tmp_path) | chosen)
        verdict = ask(rig.driver(), replace(PLAIN, toolbox=shelf))
    assert not service.errors
    assert (verdict.reasons, verdict.text, verdict.tools) == ((), "Done.", ("look",) * 4)
    assert [call for call, _ in verdict.calls] == shelf.calls == [ToolCall("look", {})]
    assert Flag.OVERAGE in verdict.flags
