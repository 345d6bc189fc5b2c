"""`plan` forecasts tokens, hours and share of the plan, and says when it does not know."""

import pytest
from pytest import approx
from run.test_quota import LATER, report

from harness.drivers.claude import synthetic as s

from standin import prints, stand_in
from studies import CLAUDE

pytestmark = pytest.mark.slow
PILOT = '[phases.pilot]\ncases = ["c1", "c2", "c3", "c4"]\n[phases.main]'


def calls(*each):
    """Each call, in turn, uses so many tokens and makes these reports of the plan."""
    arms = []
    for number, (tokens, *reports) in enumerate(each, 1):
        usage = {"input_tokens": tokens - 10, "output_tokens": 10} if tokens else {}
        events = s.init(model="m"), s.says("x", "m"), *reports, s.result(result="x", usage=usage)
        arms.append(f"{number}) {prints(*events)};;")
    return f"case $((n)) in {' '.join(arms)} esac"


def foreseen(study):
    found = study("plan", "--json").json["forecast"]
    return found["providers"][0], {share["window"]: share for share in found["shares"]}


def said(study):
    return " ".join(study("plan").out.split())


def test_a_pilot_forecasts_the_rest(study):
    used = zip((800, 1200, 900, 1100), (10, 12, 14, 16), strict=True)
    stand_in(study, calls(*((tokens, report(share, weekly=5)) for tokens, share in used)), 64)
    assert "are not known yet" in said(study.configure(tables=PILOT))
    study.freeze().sweep("--phase", "pilot")
    provider, shares = foreseen(study)
    assert (provider["trials"], provider["calls_seen"]) == (64, 4)
    assert provider["tokens"] == approx({"estimate": 64_000, "low": 47_864, "high": 85_575}, 1e-3)
    elapsed = sum(receipt["timings"]["elapsed_ms"] for receipt in study.receipts())
    assert provider["hours"]["estimate"] == approx(16 * elapsed / 3.6e6)
    assert shares["five_hour"]["percent"] == approx(120)  # 6 points for the last 3,200 tokens
    assert (shares["seven_day"]["percent"], shares["seven_day"]["at_most"]) == (None, approx(20))
    text = said(study)
    assert f"{CLAUDE}, 64 trials: about 64,000 tokens (48,000 to 86,000) and about" in text
    assert "about 120% of the five-hour limit, and at most 20% of the weekly limit" in text
    assert "use --wait" in text


def test_one_try_of_an_agent_shows_its_own_share_but_not_another_models(study):
    stand_in(study, calls((50_000, report(20), report(24))), cases=10)
    study("try", "--run", "--count", 1)
    provider, shares = foreseen(study)
    assert provider["tokens"] == {"estimate": 500_000, "low": None, "high": None}
    assert shares["five_hour"]["percent"] == approx(40)
    study.configure(tables=f'[provider.{CLAUDE}]\nclient = "claude"\nmodel = "m"')
    assert foreseen(study)[0]["calls_seen"] == 1
    study.edit("study.toml", 'model = "m"', 'model = "larger"')
    assert (foreseen(study)[0]["tokens"], foreseen(study)[1]) == (None, {})


def test_a_reset_among_the_calls_is_not_taken_for_use(study):
    reports = [report(90), report(95), *(report(n, resets_at=LATER + 18_000) for n in (0, 5))]
    stand_in(study, calls(*((1000, each) for each in reports)), cases=10)
    study("try", "--run", "--count", 4)
    assert foreseen(study)[1]["five_hour"]["percent"] == approx(50)


def test_each_arm_goes_by_its_own_calls(study):
    body = f'case "$prompt" in *Long*) n=1;; *) n=2;; esac; {calls((9000,), (1000,))}'
    stand_in(study, body, cases=4)
    arms = '[arms.short]\n[arms.long]\nprompt = "long.md"\n[phases.pilot]\ncases = ["c1"]\n'
    study.write("long.md", "Long {{ country }}")
    study.configure(tables=arms + '[phases.main]\narms = ["long"]')
    study.freeze().sweep("--phase", "pilot")
    assert foreseen(study)[0]["tokens"]["estimate"] == 36_000
    assert "plan: not known, since no run of calls has reported its use" in said(study)


def test_what_no_call_reported_is_not_known(study):
    stand_in(study, calls((None,)))
    study("try", "--run", "--count", 1)
    assert foreseen(study)[0]["tokens"] is None
    assert "tokens that no call has reported" in said(study)


def test_a_rehearsal_forecasts_nothing(study):
    study.stage().sweep("--max-calls", 2, expect=4)
    assert foreseen(study)[0]["calls_seen"] == 0
