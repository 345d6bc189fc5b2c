"""An agent whose history fills up goes on, and the summary's tokens are counted."""

import anyio
import pytest
from drivers.agents.audits import agent_request

from harness import ToolCall
from harness.drivers.rehearsal.wire import Completion

from releases import NEWEST

pytestmark = pytest.mark.cli


@pytest.mark.parametrize("release", NEWEST)
def test_compaction_is_no_fault(installed, vendor, release, monkeypatch):
    def model(seen):
        number, body = len(vendor.requests), vendor.requests[-1].body
        used = 990_000 if number == 3 else 100
        usage = {"input_tokens": used, "output_tokens": 10, "total_tokens": used + 10}
        monkeypatch.setattr("harness.drivers.rehearsal.wire.INPUT_TOKENS", used)
        monkeypatch.setattr("harness.drivers.codex.service._USAGE", usage)
        if "compaction_trigger" in str(body.get("input", [])[-1:]):
            return Completion([{"type": "compaction", "encrypted_content": "So far."}])
        return ToolCall("shell", {"command": "true"}) if number <= 3 else "Done."

    async def run(rig):
        async with agent_request(rig) as request, rig.driver().open(request) as session:
            return await session.send("Go on.")

    vendor.script = model
    verdict = anyio.run(run, installed(release)).verdict
    assert (verdict.reasons, verdict.unknown_fields, verdict.text) == ((), (), "Done.")
    assert verdict.activity.turns == 4 < len(vendor.requests)
    assert verdict.usage.output_tokens == 10 * len(vendor.requests)
