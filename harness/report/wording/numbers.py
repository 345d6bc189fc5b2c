"""Numbers, counts and grades as text."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from harness.canonical import Json

if TYPE_CHECKING:
    from harness.analysis.figures import Interval, TrialCounts

NO_FIGURE = "\N{EN DASH}"


class Name(str):
    """An arm's or provider's, which the page sets apart: "with is higher" is hard to read."""

    is_name = True


class Count(str):
    """Words that count some trials, with the filters that find those trials on the page."""

    filters: dict[str, str]

    def __new__(cls, text: str, size: int = 1, /, **filters: str) -> Count:
        """With a `size` of 0, there is nothing to find."""
        made = super().__new__(cls, text)
        made.filters = filters if size else {}
        return made


def percent(share: float | None, digits: int = 1) -> str:
    """Rounding never turns some into none, or most into all."""
    if share is None:
        return NO_FIGURE
    step = 10.0**-digits
    text = f"{100 * share:.{digits}f}"
    if float(text) == 0 and share > 0:
        return f"<{step:.{digits}f}%"
    if float(text) == 100 and share < 1:
        return f">{100 - step:.{digits}f}%"
    return f"{text}%"


def number(value: float | None) -> str:
    """A count in full, and anything else to at least three significant digits."""
    if value is None:
        return NO_FIGURE
    if value == int(value):
        return f"{int(value):,}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def roughly(value: float) -> str:
    """Spell an estimate to two significant digits, such as "64,000" or "1.2 million"."""
    rounded = float(f"{value:.2g}")
    return f"{rounded / 1e6:,g} million" if rounded >= 1e6 else f"{rounded:,g}"


def p_value(p: float | None) -> str:
    if p is None:
        return NO_FIGURE
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.4f}"


def amount(value: float | None, kind: str) -> str:
    """`kind` is "rate", "mean" or "ratio"."""
    if kind == "ratio":
        return times(value)
    return percent(value) if kind == "rate" else number(value)


def gap(value: float | None, kind: str) -> str:
    if value is None:
        return NO_FIGURE
    size = f"{100 * value:.1f} points" if kind == "rate" else number(value)
    return f"+{size}" if value > 0 else size


def times(ratio: float | None) -> str:
    """Spell a ratio, such as "1.20". Only a ratio of exactly 1 is given as 1."""
    if ratio is None:
        return NO_FIGURE
    if ratio >= 1e6 or ratio < 1e-4:
        return f"{ratio:.2g}"
    if ratio >= 10 or ratio < 0.1:
        return number(ratio)
    digits = 2
    while digits < 6 and ratio != 1 and round(ratio, digits) == 1:
        digits += 1
    return f"{ratio:.{digits}f}"


def change(ratio: float | None) -> str:
    """Spell a ratio as a share more or less, such as "20% more"."""
    if ratio is None:
        return NO_FIGURE
    if math.isclose(ratio, 1, rel_tol=1e-12):
        return "the same"
    if ratio >= 2:
        return f"{times(ratio)} times as much"
    return f"{percent(abs(ratio - 1), 0)} {'more' if ratio > 1 else 'less'}"


def interval(figure: Interval, kind: str = "rate") -> str:
    if figure.low is None:
        return NO_FIGURE
    return f"{amount(figure.low, kind)} to {amount(figure.high, kind)}"


def gap_interval(figure: Interval, kind: str) -> str:
    """Of a difference, such as "-5.0 to +12.5 points"."""
    if figure.low is None:
        return NO_FIGURE
    return f"{gap(figure.low, kind).removesuffix(' points')} to {gap(figure.high, kind)}"


def losses(trials: TrialCounts) -> str:
    if not trials.lost:
        return "0 lost"
    return f"{trials.lost:,} lost ({tally(trials.lost_by_status)})"


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def grade_word(grade: float | None) -> str:
    if type(grade) is float:
        return f"scored {grade:g}"
    return "does not apply" if grade is None else "passed" if grade else "failed"


def as_lines(values: Json) -> str:
    return "\n".join(
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
    )


FILTERS: dict[str, Callable[..., str]] = {
    "percent": percent,
    "number": number,
    "times": times,
    "change": change,
    "p_value": p_value,
    "interval": interval,
}
