"""Numbers as models write them: with separators, signs, currencies, exponents and LaTeX."""

import re
from decimal import Decimal
from fractions import Fraction

CURRENCY = r"[$\u00a3\u00a5\u20ac\u20b9]"
# A plain space is left out: "in 2024 150 people" holds two numbers.
_SEPARATOR = r"(?:,|\{,\}|\\,|[\u00a0\u2009\u202f])"
_DIGITS = rf"(?:\d{{1,3}}(?:{_SEPARATOR}\d{{3}})+(?!\d)|\d+|(?<![\w.])(?=\.\d))"
_NUMBER = re.compile(
    # The first alternative passes over a unit's power, as in m^2.
    rf"(?<=[A-Za-z}}])\^\{{?-?\d+|((?:(?<![\w)-])-)?(?:\\?{CURRENCY})?{_DIGITS}"
    r"(?:/0*[1-9]\d*|(?:\.\d+)?(?:[eE][-+]?\d{1,3}(?!\d))?))"
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")


def with_plain_minus(text: str) -> str:
    return re.sub(r"\u2212|\u2013(?=[\d$])", "-", text)


def last_number(text: str) -> str | None:
    text = _LATEX_FRACTION.sub(r"\1/\2", with_plain_minus(text))
    return next(filter(None, reversed(_NUMBER.findall(text))), None)


def is_number(text: str) -> bool:
    return last_number(text) == with_plain_minus(text)


def is_near(found: str, expected: str, tolerance: float) -> bool:
    return abs(_value(found) - _value(with_plain_minus(expected))) <= Fraction(repr(tolerance))


def _value(number: str) -> Fraction:
    top, _, bottom = re.sub(r"[^\d.eE/+-]", "", number).partition("/")
    return Fraction(Decimal(top)) / Fraction(Decimal(bottom or 1))
