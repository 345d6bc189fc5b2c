"""A sweep stops short of the user's reserve, and of the first paid call."""

import itertools
import os
import time
from unittest import mock

import pytest

import harness
from harness.drivers.claude import synthetic as s

import steps
from releases import NEWEST, client_of
from standin import answers, stand_in
from studies import CLAUDE, CODEX

pytestmark = pytest.mark.slow
LATER = int(time.time()) + 36_000


def report(used, overage=False, weekly=0, resets_at=LATER):
    windows = {
        "five_hour": {"utilization": used / 100, "resetsAt": resets_at},
        "seven_day": {"utilization": weekly / 100, "resetsAt": resets_at + 86_400},
    }
    status = "allowed" if overage else "rejected"
    return s.rate_limit(status="allowed", overageStatus=status, unifiedWindows=windows)


def reporting(*calls):
    """Each call gives the next report, or list of reports. The last is repeated."""
    bodies = [answers("x", "model-1", *(c if isinstance(c, list) else [c])) for c in calls]
    labels = [*range(1, len(calls)), "*"]
    cases = (f"{label}) {body};;" for label, body in zip(labels, bodies, strict=True))
    return f"case $((n)) in {' '.join(cases)} esac"


def test_a_reserve_holds_every_later_sweep_and_try_until_it_is_lowered(study):
    cli = stand_in(study, reporting(*map(report, (70, 80, 81, 95, 99))), cases=6)
    study.freeze()
    for _ in range(2):
        said = study.sweep("--reserve", "20%", expect=4).out
        assert "81% of the five-hour limit is used, and --reserve keeps 20% for you; it re" in said
    study("try", "--run", "--reserve", 20, expect=4)
    assert len(cli.prompts) == 3
    with mock.patch.dict(os.environ, study.env, clear=True):
        assert harness.Study(study.root).sweep(study.digest, reserve=10).due == 2
    study.sweep()  # with overage off, the end of the plan costs nothing


@pytest.mark.parametrize(
    ("calls", "made"),
    [
        ([report(used, True) for used in range(92, 100)], 4),
        ([report(used, True) for used in range(60, 100, 8)], 4),
        ([[report(62, True), report(75, True)]], 1),
        ([report(3, True, weekly=96)], 1),
        ([report(90, True)], 8),
    ],
    ids=["small calls", "large calls", "an agent's first call", "the weekly limit", "room"],
)
def test_it_pauses_before_a_paid_call_and_a_restart_makes_none(study, calls, made):
    cli = stand_in(study, reporting(*calls), cases=8)
    study.freeze()
    for _ in range(2 if made < 8 else 0):
        assert "paid overage is on" in study.sweep(expect=4).out
    study.sweep("--max-calls", 8, expect=4 if made < 8 else 0)
    assert len(cli.prompts) == made
    study.sweep("--allow-overage")


def test_parallel_calls_narrow_to_one_near_the_line(study):
    calls = [report(used, True) for used in range(91, 101)]
    cli = stand_in(study, reporting(*calls), cases=12)
    study.freeze().sweep("--jobs", 10, expect=4)
    assert len(cli.prompts) <= 5


def test_providers_on_one_login_share_its_plan(study):
    cli = stand_in(study, reporting(report(97, True)), cases=3)
    study.configure(f'providers = ["{CLAUDE}", "other"]', '[provider.other]\nclient = "claude"')
    study.freeze().sweep("--provider", CLAUDE, expect=4)
    assert "other paused: 97%" in study.sweep("--provider", "other", expect=4).out
    assert len(cli.prompts) == 1


def test_wait_goes_on_at_the_reset(study):
    cli = stand_in(study, cases=2)
    study.freeze()
    reset = int(time.time()) + 2
    cli.install(reporting(report(90, resets_at=reset), report(1)))
    study.sweep("--wait", "--reserve", 20)
    assert len(cli.prompts) == 2
    assert time.time() > reset


def test_a_reserve_that_cannot_be_kept_is_said_so_once(study):
    stand_in(study)
    assert study.freeze().sweep("--reserve", 20).err.count("--reserve cannot hold it back") == 1


@pytest.mark.parametrize("given", ["0.2", "100", "-5", "nan", "a fifth"])
def test_a_reserve_is_a_percent(study, given):
    assert "reserve" in study("sweep", f"--reserve={given}", expect=2).err


def plan_headers(used):
    claude = {
        "status": "allowed",
        "5h-utilization": used / 100,
        "5h-reset": LATER,
        "overage-status": "allowed",
    }
    codex = {
        "primary-used-percent": used,
        "primary-window-minutes": 300,
        "primary-reset-at": LATER,
        "credits-has-credits": "true",
        "credits-unlimited": "false",
    }
    named = {f"anthropic-ratelimit-unified-{name}": value for name, value in claude.items()}
    named |= {f"x-codex-{name}": value for name, value in codex.items()}
    return {name: str(value) for name, value in named.items()}


@pytest.mark.cli
@pytest.mark.parametrize("release", NEWEST)
def test_both_real_clis_report_enough_to_pause_in_time(study, release):
    provider = {"claude": CLAUDE, "codex": CODEX}[client_of(release)]
    study.configure(f'providers = ["{provider}"]\npreflight = false').freeze()
    used = itertools.count(93, 2)
    with study.live(lambda _: steps.answer("Ottawa", headers=plan_headers(next(used)))) as service:
        assert "--reserve keeps 10%" in study.sweep("--reserve", 10, expect=4).out
        halt = study.sweep("--json", expect=4).json["halts"][provider]
    assert halt["why"].startswith("95% of the five-hour limit is used and paid overage is on")
    assert (halt["resets_at"], len(service.requests)) == (LATER, 2)
    assert [receipt["flags"] for receipt in study.receipts()] == [[], []]
