"""What a plan's tests could show, in the terminal."""

import textwrap
from collections.abc import Iterable, Iterator

from harness.analysis.power import MOST_UNITS, Power
from harness.analysis.value_power import AtSpread
from harness.cli.common import say
from harness.report import wording

_LINKS = {
    "stated": "as the study states",
    "pilot": "as in the pilot",
    "assumed": "since there is no pilot and no `correlation` to go by",
}


def print_power(plan: list[Power]) -> None:
    """A hypothesis's tests share a paragraph where their figures are the same."""
    paragraphs: dict[tuple[str, int, str, str], list[Power]] = {}
    for row in plan:
        text = " ".join(_sentences(row))
        paragraphs.setdefault((row.hypothesis, row.n, row.unit, text), []).append(row)
    for (name, n, unit, text), rows in paragraphs.items():
        providers, arms = _names(r.provider for r in rows), _names(r.arm for r in rows)
        whose = f"{providers and f' for {providers}'}{arms and f' (arms: {arms})'}"
        say()
        say(f"{name}{whose}: {wording.plural(n, unit)}{' each' if len(rows) > 1 else ''}")
        for line in textwrap.wrap(text, 96):
            say(f"  {line}")


def _sentences(row: Power) -> Iterator[str]:
    if row.too_few:
        yield f"{row.hypothesis} has too few trials ever to be supported."
    if row.least_n and row.least_n > 1:
        yield f"Even a perfect result needs {wording.plural(row.least_n, row.unit)}."
    if row.spreads:
        yield from _of_a_value(row)
    else:
        yield from _prospects(row)
        yield from _suppositions(row)


def _of_a_value(row: Power) -> Iterator[str]:
    for each in row.spreads:
        if found := list(_at_spread(each, row.unit)):
            known = each.spread_from == "pilot"
            opening = "At the pilot's spread of" if known else "If runs of a case have a spread of"
            yield f"{opening} {each.spread:g}, {', and '.join(found)}."
    yield "The spread is the standard deviation of the value's logarithm: 0.3 is about 30%."
    if row.power is None:
        yield "For the chance at the values that you foresee, add `expect`."


def _at_spread(at: AtSpread, unit: str) -> Iterator[str]:
    if at.power is not None:
        many = at.n_for_80_percent or MOST_UNITS
        needed = f"{'' if at.n_for_80_percent else 'over '}{wording.plural(many, unit)}"
        yield f"the power at `expect` is {wording.percent(at.power, 0)} (80% takes {needed})"
    if ratio := at.smallest_ratio:
        yield f"a true ratio of {wording.times(ratio)} has an 80% chance of support"


def _prospects(row: Power) -> Iterator[str]:
    if row.power is not None:
        yield (
            f'If the true rates are those in `expect`, the chance of "Supported" (the power) is '
            f"{wording.percent(row.power, 0)}."
        )
        if needed := row.n_for_80_percent:
            yield f"An 80% chance takes {wording.plural(needed, row.unit)}."
        else:
            yield f"Even {wording.plural(MOST_UNITS, row.unit)} would not give an 80% chance."
    if row.from_rate is not None and row.smallest_difference:
        rates = (row.from_rate + row.smallest_difference, row.from_rate)
        yield (
            "The smallest difference that it has an 80% chance to find is "
            f"{' against '.join(wording.percent(rate, 0) for rate in rates)}."
        )
    elif row.from_rate is not None:
        yield "No difference, however large, has an 80% chance of being found."
    if row.power is None and row.from_rate is not None:
        yield "For the chance at the rates that you foresee, add `expect`."
    if calls := row.calls:
        effect = "the expected effect" if row.power is not None else "that difference"
        expected = calls.expected_with_effect
        yield (
            f"It can stop early. It makes at most {calls.most:,} calls: about "
            f"{calls.expected_with_no_effect:,} if there is no effect"
            + ("." if expected is None else f", and {expected:,} with {effect}.")
        )


def _suppositions(row: Power) -> Iterator[str]:
    if row.power is None and not row.smallest_difference:
        return
    if row.ties is not None:
        yield f"This supposes that {wording.percent(row.ties, 0)} of the pairs are ties."
    if row.correlation_from:
        link = "the two sides' results on a case are unrelated"
        if row.correlation:
            link = f"the two sides' results on a case have a correlation of {row.correlation:g}"
        yield f"This supposes that {link}, {_LINKS[row.correlation_from]}."
    if row.repeat_correlation is not None:
        yield f"Repeats of a case are taken to have a correlation of {row.repeat_correlation:g}."


def _names(names: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, names)))
