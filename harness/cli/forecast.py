"""What a plan's remaining trials will take, in the terminal."""

import textwrap
from collections.abc import Callable, Iterator

from harness.analysis.forecast import Amount, Forecast, PlanShare, ProviderForecast
from harness.cli.common import say
from harness.plurals import plural
from harness.record.quota import window_label
from harness.report.wording.numbers import roughly


def print_forecast(forecast: Forecast, has_other_calls: bool) -> None:
    """`has_other_calls` says whether the study also calls a judge or reviewers."""
    if not forecast.providers:
        return
    say()
    if not any(each.calls_seen for each in forecast.providers):
        say("The tokens, hours and share of your plan that this will take are not known yet.")
        say("A forecast needs real calls with these models, in `harness try --run` or a pilot.")
        return
    aside = ", without the calls of a judge or reviewers" if has_other_calls else ""
    say(f"What is still to run will take{aside}:")
    for line in _lines(forecast):
        say(textwrap.fill(line, 98, initial_indent="  ", subsequent_indent="    "))


def _lines(forecast: Forecast) -> Iterator[str]:
    for client in dict.fromkeys(each.client for each in forecast.providers):
        own = [each for each in forecast.providers if each.client == client]
        yield from map(_of_provider, own)
        if own[0].billing == "api" or not any(each.calls_seen for each in own):
            continue
        shares = [each for each in forecast.shares if each.client == client]
        if shares:
            yield f"Your {client} plan: {', and '.join(map(_of_share, shares))}.{_advice(shares)}"
        elif all(each.tokens for each in own):
            yield f"Your {client} plan: not known, since no run of calls has reported its use."
        else:
            yield f"Your {client} plan: not known, until the tokens are."


def _of_provider(each: ProviderForecast) -> str:
    opening = f"{each.provider}, {plural(each.trials, 'trial')}"
    if not each.calls_seen:
        return f"{opening}: not known, with no call yet at this model and effort."
    tokens, time = "tokens that no call has reported", "a time that is not known"
    if each.tokens:
        tokens = f"about {roughly(each.tokens.estimate)} tokens{_range(each.tokens, roughly)}"
    if each.hours:
        time = f"about {_duration(each.hours.estimate)} of calls{_range(each.hours, _duration)}"
    basis = plural(each.calls_seen, "call")
    if each.hours and each.hours.low is None:
        basis += ", on too few cases to say how far out that may be"
    return f"{opening}: {tokens} and {time}, going by {basis}."


def _range(amount: Amount, spell: Callable[[float], str]) -> str:
    if amount.low is None or amount.high is None or spell(amount.low) == spell(amount.high):
        return ""
    return f" ({spell(amount.low)} to {spell(amount.high)})"


def _duration(hours: float) -> str:
    if hours >= 1.5:
        return f"{roughly(hours)} hours"
    if hours * 60 >= 1.5:
        return f"{round(hours * 60)} minutes"
    return plural(max(round(hours * 3600), 1), "second")


def _of_share(share: PlanShare) -> str:
    label = window_label(share.window)
    if share.percent is None:
        return f"at most {roughly(share.at_most)}% of {label} (it has moved too little to tell)"
    return f"about {roughly(share.percent)}% of {label}"


def _advice(shares: list[PlanShare]) -> str:
    if any(each.percent and each.percent > 100 for each in shares):
        return " To go on at each reset, use --wait; to keep some for yourself, --reserve."
    return ""
