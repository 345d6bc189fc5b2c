"""One failed request among an agent's many does not lose its work, under either CLI."""

import pytest
from drivers.agents.playing import commands, played, shell

from harness import UsageLimit
from harness.drivers.rehearsal.wire import Completion, HttpError
from harness.record.status import Flag, Status

from releases import NEWEST, RELEASES

pytestmark = pytest.mark.cli

CODEX = NEWEST[1]
OLDEST_CODEX = next(release for release in RELEASES if release.startswith("codex"))
THROTTLE, OVERLOAD = HttpError(429), HttpError(503, kind="server_is_overloaded")


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("harness.drivers.codex.driver.RETRY_SECONDS", (0, 0))


@pytest.mark.parametrize("release", [*NEWEST, OLDEST_CODEX])
def test_the_work_goes_on_after_a_throttle_or_an_overload(installed, vendor, release):
    steps = [THROTTLE, shell("touch a"), OVERLOAD, shell("test -e a"), HttpError(503), THROTTLE]
    verdict = played(installed(release), vendor, steps, files={"AGENTS.md": "Be tidy."})
    assert (verdict.reasons, verdict.flags, verdict.text) == ((), {Flag.RETRY_NOTICE}, "Done.")
    assert commands(verdict) == [[("touch a", 0)], [("test -e a", 0)]]
    assert (verdict.activity.turns, verdict.usage.output_tokens) == (3, 30)
    assert "".join(vendor.requests[-1].texts).count("Be tidy.") == 1


@pytest.mark.parametrize(
    ("later", "status", "requests"),
    [
        ([THROTTLE] * 9, Status.PROVIDER_ERROR, 4),
        ([UsageLimit()], Status.USAGE_LIMIT, 3),
        ([shell("true"), *[shell("sleep 5")] * 9], Status.OUT_OF_TURNS, 4),
    ],
)
def test_resuming_codex_keeps_to_every_limit(installed, vendor, later, status, requests):
    verdict = played(installed(CODEX), vendor, [shell("true"), THROTTLE, *later], max_turns=2)
    assert [reason.status for reason in verdict.reasons] == [status]
    assert len(vendor.requests) <= requests and commands(verdict)[0] == [("true", 0)]


@pytest.mark.parametrize("release", NEWEST)
def test_the_work_goes_on_after_a_reply_breaks_off(installed, vendor, release):
    """Claude Code runs the call or asks again, by a race, so three replies break off."""
    steps = [shell("true"), Completion([shell("true")], end="cut")] * 3
    verdict = played(installed(release), vendor, steps)
    assert (verdict.reasons, verdict.flags, verdict.text) == ((), {Flag.RETRY_NOTICE}, "Done.")
