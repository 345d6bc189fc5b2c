"""One behaviour, in each vendor's own form, through each real client: one status for all."""

from dataclasses import replace

import pytest
from drivers.rig import PLAIN, Shelf, ask

from harness.conversation import ToolCall, UsageLimit
from harness.drivers.openai.driver import ApiDriver
from harness.study.providers import Provider

from releases import NEWEST, client_of
from steps import HttpError, answer, in_order

PLAN = "anthropic-ratelimit-unified-"
NO_CREDITS = {
    f"{PLAN}status": "rejected",
    f"{PLAN}overage-status": "rejected",
    f"{PLAN}overage-disabled-reason": "out_of_credits",
}
NOT_ALLOWED = "OAuth authentication is currently not allowed for this organization."
FLAGGED = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
TURNED_AWAY = "provider-error outage unserved"


def each(claude, codex, api=None):
    return {"claude": [claude], "codex": [codex], "api": [api or codex]}


def every(*steps):
    return dict.fromkeys(("claude", "codex", "api"), steps)


BEHAVIOURS = {
    "a refusal": (
        "no-answer",
        each(answer(stop="refusal"), HttpError(400, "No.", "cyber_policy")),
    ),
    "a filter": (
        "no-answer",
        each(
            HttpError(400, "Output blocked by content filtering policy", "invalid_request_error"),
            HttpError(400, FLAGGED, "invalid_prompt"),
        ),
    ),
    "a cut at the output limit": (
        "no-answer",
        each(*(answer("Par", stop=s) for s in ("max_tokens", "max_output_tokens", "length"))),
    ),
    "no text at all": ("no-answer", every(answer())),
    "a tool call and no text": ("no-answer", every(ToolCall("look"), answer())),
    "a blank last message": ("accepted", every(answer("Paris.", ""))),
    "an answer beside a call": ("accepted", every(answer("Paris.", ToolCall("look")), answer())),
    "a spent plan": ("usage-limit", every(UsageLimit())),
    "spent credits": (
        "usage-limit",
        each(
            HttpError(429, "None left.", "rate_limit_error", NO_CREDITS),
            HttpError(429, "None left.", "insufficient_quota"),
        ),
    ),
    "an ended plan": (
        "usage-limit",
        each(
            HttpError(403, NOT_ALLOWED, "permission_error"),
            HttpError(429, "Upgrade.", "usage_not_included"),
            HttpError(429, "Not active.", "billing_not_active"),
        ),
    ),
    "a payment that is due": ("usage-limit", every(HttpError(402, "Pay.", "billing_error"))),
    "a throttle": (TURNED_AWAY, every(HttpError(429, "Slow down.", "rate_limit_error"))),
    "an overloaded service": (TURNED_AWAY, every(HttpError(503))),
    "an outage after a tool call": (
        "provider-error outage",
        every(ToolCall("look"), HttpError(503)),
    ),
    "a bad request": ("provider-error", every(HttpError(400, "Bad.", "invalid_request_error"))),
}


@pytest.mark.parametrize("release", [*NEWEST, "api"])
@pytest.mark.cli
def test_the_same_behaviour_gets_the_same_status(release, installed, vendor):
    if release == "api":
        provider = Provider("openai-api", "small", base_url=vendor.api_url, api_key_env="K")
        driver = ApiDriver(provider, {"K": "none"})
    else:
        driver = installed(release).driver()
    found = {}
    for name, (_, steps) in BEHAVIOURS.items():
        vendor.script = in_order(*steps[client_of(release)])
        verdict = ask(driver, replace(PLAIN, toolbox=Shelf() if "call" in name else None))
        found[name] = " ".join([verdict.status, *sorted(verdict.flags)])
        assert verdict.text in (None, "Paris."), name
    assert found == {name: status for name, (status, _) in BEHAVIOURS.items()}
