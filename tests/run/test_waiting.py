"""Outages, throttles, a refresh of the login, and paid overage, as a sweep meets them."""

import json
import os
import threading
import time
from unittest import mock

import pytest

import harness
from harness.drivers.claude import synthetic as s
from harness.drivers.codex import service as codex_service
from harness.drivers.rehearsal import loopback, proxy
from harness.drivers.rehearsal.wire import json_response
from harness.run import lanes, sweep

from standin import answers, fails, stand_in
from steps import HttpError, in_order, saved_reply
from studies import CLAUDE, CODEX, Loopback

OVERAGE = answers("Ottawa", "model-1", s.rate_limit(status="allowed", overageInUse=True))


@pytest.fixture
def rests(monkeypatch):
    """The length of each wait that a sweep takes. None of them is sat out."""
    taken = []

    async def note(seconds):
        taken.append(seconds)

    monkeypatch.setattr(lanes, "FIRST_REST_SECONDS", 2)
    monkeypatch.setattr(sweep, "_sleep", note)
    return taken


@pytest.fixture
def api(study):
    """The service of the study's one provider, which is billed by API."""
    with Loopback(lambda seen: "Ottawa") as service:
        study.env["KEY"] = "none"
        table = f"""
            [provider.api]
            client = "openai-api"
            model = "m"
            base_url = "{service.api_url}"
            api_key_env = "KEY"
        """
        study.configure('providers = ["api"]', table).freeze()
        yield service


def trials(study):
    return study("--json").json["trials"]


@pytest.mark.slow
def test_losses_in_a_row_are_spaced_by_a_growing_wait(study, rests):
    stand_in(study, fails())
    ran = study.freeze().sweep("--retry", "provider-error", expect=4)
    assert rests == [2, 4]
    assert "the next call is in 0:00:04" in ran.err


@pytest.mark.slow
def test_the_wait_holds_the_next_call_back(study, api, monkeypatch):
    monkeypatch.setattr(lanes, "FIRST_REST_SECONDS", 0.3)
    asked, steps = [], in_order(HttpError(500), "Ottawa")
    api.script = lambda seen: asked.append(time.monotonic()) or steps(seen)
    study.sweep("--jobs", 3, expect=1)
    assert asked[1] - asked[0] >= 0.3


@pytest.mark.slow
def test_wait_rides_out_an_outage_and_starts_afresh_after_it(study, api, rests):
    api.script = in_order(*[HttpError(503)] * 11, "Ottawa", HttpError(429), "Ottawa")
    study.sweep("--wait")
    assert rests == [2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900, 2]
    assert trials(study) == {"counted": 3}
    study("--report")
    study("--check-report")


@pytest.mark.slow
def test_wait_gives_up_on_an_outage_that_does_not_end(study, api, rests, monkeypatch):
    monkeypatch.setattr(lanes, "_MOST_FAILURES", 8)
    api.script = in_order(HttpError(503))
    assert "8 attempts in a row" in study.sweep("--wait", expect=4).out
    api.script = in_order("Ottawa")
    study.sweep("--wait")
    assert trials(study) == {"counted": 3}


@pytest.mark.slow
def test_an_outage_uses_up_no_attempts_without_wait_either(study, api):
    api.script = in_order(HttpError(503))
    for _ in range(3):
        assert "3 attempts in a row" in study.sweep("--retry", "provider-error", expect=4).out
    api.script = in_order("Ottawa")
    first = study.attempts()[0].split("/")[1]
    made = sum(f"/{first}/" in attempt for attempt in study.attempts())
    assert made > 3
    study.run("api", first, attempt=made + 1)
    study.sweep("--retry", "provider-error")
    assert trials(study) == {"counted": 3}


@pytest.mark.slow
def test_one_prompt_that_always_fails_does_not_hold_up_the_rest(study, api):
    rows = "".join(f"c{n},Country {n},Ottawa\n" for n in range(10))
    study.write("cases.csv", "id,country,expected\n" + rows).amend()
    doomed = study("sweep", "--json").json["due"][0]["trial"]
    api.script = lambda seen: HttpError(500) if f"y {doomed[1]}" in seen.prompt else "Ottawa"
    study.sweep("--wait", expect=4)
    assert trials(study) == {"counted": 9, "lost": 1}
    assert len(api.requests) == 9 + 7


@pytest.mark.slow
def test_wait_does_not_repeat_a_failure_that_will_not_pass(study, api):
    api.script = in_order(HttpError(400))
    study.sweep("--wait", expect=1)
    assert len(api.requests) == 3


@pytest.mark.slow
def test_retry_after_is_honoured(study, api, rests, monkeypatch):
    monkeypatch.setattr(lanes, "FIRST_REST_SECONDS", 0)
    long = HttpError(429, headers={"retry-after": "600"})
    api.script = in_order(long, long, "Ottawa", saved_reply("throttle"), "Ottawa")
    assert "asks for a wait; it resets at" in study.sweep(expect=4).out
    assert (len(api.requests), rests) == (1, [])
    study.sweep("--wait")
    assert 570 < rests[0] <= 601 and rests[1] <= 3
    assert study.receipts()[3]["resets_at"]  # the last names its wait only in its message
    assert trials(study) == {"counted": 3}


@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
@pytest.mark.cli
def test_wait_rides_out_a_lost_network_on_the_real_clis(study, provider, monkeypatch):
    """Connections are dropped from the start, until more attempts have failed than a trial has."""
    serve = proxy.Proxy.finish_request
    study.configure("preflight = false").edit(
        "study.toml", "[limits]", "[limits]\nmax_attempts = 1"
    )
    with study.live(lambda seen: "Ottawa"):
        monkeypatch.setattr(
            proxy.Proxy, "finish_request", lambda *a: len(study.receipts()) < 4 or serve(*a)
        )
        study.freeze().sweep("--wait", "--provider", provider, "--case", "canada")
    flags = [receipt["flags"] for receipt in study.receipts()]
    assert flags == [["outage", "unserved"]] * 4 + [[]]


@pytest.mark.cli
def test_a_refresh_of_the_login_costs_parallel_calls_nothing(study, monkeypatch):
    """The login expires after the first call, and its refresh token works once."""
    fresh = codex_service._TOKEN + "-fresh"
    respond, start = loopback.Loopback._respond, proxy.Proxy.__init__
    together, refreshes = threading.Barrier(3, timeout=60), []

    def with_logins(service, incoming):
        if incoming.host == "auth.openai.com":
            refreshes.append(json.loads(incoming.body)["refresh_token"])
            if len(refreshes) > 3 or together.wait():
                return json_response(401, {"error": {"code": "refresh_token_reused"}})
            return json_response(200, {"access_token": fresh, "refresh_token": "next"})
        stale = fresh not in incoming.headers.get("authorization", "")
        if incoming.method == "POST" and service.requests and stale:
            return json_response(401, {"error": {"code": "token_expired"}})
        return respond(service, incoming)

    monkeypatch.setattr(lanes, "FIRST_REST_SECONDS", 1)
    monkeypatch.setattr(loopback.Loopback, "_respond", with_logins)
    monkeypatch.setattr(
        proxy.Proxy, "__init__", lambda p, hosts, *a: start(p, [*hosts, "auth.openai.com"], *a)
    )
    study.write("cases.csv", "id,country,expected\n" + "".join(f"c{n},C,x\n" for n in range(4)))
    study.configure(f'providers = ["{CODEX}"]\npreflight = false')
    with study.edit("study.toml", "[limits]", "[limits]\nmax_attempts = 1").live(lambda _: "x"):
        study.freeze().sweep("--jobs", 3)
    assert refreshes[:3] == ["made-up"] * 3
    assert sum(receipt["login_lost"] for receipt in study.receipts()) == 2
    assert trials(study) == {"counted": 4}


@pytest.mark.slow
def test_a_login_that_is_really_lost_stops_parallel_calls_too(study, api):
    api.script = in_order("Ottawa", HttpError(401))
    assert "the login was lost" in study.sweep("--jobs", 3, "--wait", expect=1).out
    assert len(api.requests) <= 4


@pytest.mark.slow
def test_overage_pauses_even_a_loop_of_restarts_until_it_is_allowed(study):
    cli = stand_in(study, OVERAGE, cases=6)
    study.freeze()
    for more in ([], [], [], ["--wait"]):
        assert "--allow-overage" in study.sweep(*more, expect=4).out
    assert len(cli.prompts) == 2
    study.sweep("--allow-overage", "--max-calls", 2, expect=4)
    with mock.patch.dict(os.environ, study.env, clear=True):
        assert harness.Study(study.root).sweep(study.digest).due == 2
        assert harness.Study(study.root).sweep(study.digest, allow_overage=True).due == 0
    assert [receipt["flags"] for receipt in study.receipts()] == [["overage"]] * 6


@pytest.mark.slow
def test_allowing_overage_does_not_pass_over_a_limit(study):
    spent = s.rate_limit(status="rejected", overageInUse=True, errorCode="credits_required")
    cli = stand_in(study, fails(spent).replace('"is_error"', '"api_error_status":429,"is_error"'))
    assert "at its usage limit" in study.freeze().sweep("--allow-overage", expect=4).out
    assert len(cli.prompts) == 1
