"""Version 1 of the built-in checks, for the phases that began with it. It never changes.

It takes a list in a cell for plain text, and its `number` can pass on part of a longer number.
"""

import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

from msgspec.structs import asdict

from harness.study.checks import CURRENCY, Check, with_plain_minus

_SEPARATOR = r"(?:,|\{,\}|\\,|[\u00a0\u2009\u202f])"
_DIGITS = rf"(?:\d{{1,3}}(?:{_SEPARATOR}\d{{3}})+(?!\d)|\d+|(?<![\w.])(?=\.\d))"
_NUMBER = re.compile(
    # The first alternative passes over a unit's power, as in m^2.
    rf"(?<=[A-Za-z}}])\^\{{?-?\d+|((?:(?<![\w)-])-)?(?:\\?{CURRENCY})?{_DIGITS}"
    r"(?:/0*[1-9]\d*|(?:\.\d+)?(?:[eE][-+]?\d{1,3}(?!\d))?))"
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")


class CheckV1(Check, frozen=True):
    def listed(self, cell: str) -> list[str] | None:
        return None

    def number_complaint(self, text: str, wanted: list[str]) -> str | None:
        (expected,) = wanted
        text = _LATEX_FRACTION.sub(r"\1/\2", with_plain_minus(text))
        found = next(filter(None, reversed(_NUMBER.findall(text))), None)
        if not found:
            return "has no number"
        if abs(_value(found) - _value(with_plain_minus(expected))) > Fraction(repr(self.tolerance)):
            return f"its last number is {found[:40]}, not {expected}"
        return None

    def meaning(self, cases: list[Mapping[str, str]]) -> object:
        """That of the present version, wherever the two cannot differ on these cases."""
        present = Check(**asdict(self))
        lists = (present.listed(self.expected(cells)) is not None for cells in cases)
        return Check.meaning(self if self.kind == "number" or any(lists) else present, cases)


def as_version_1(check: Check) -> Check:
    return CheckV1(**asdict(check))


def _value(number: str) -> Fraction:
    top, _, bottom = re.sub(r"[^\d.eE/+-]", "", number).partition("/")
    return Fraction(Decimal(top)) / Fraction(Decimal(bottom or 1))
