"""Numbers as models write them.

LaTeX, Markdown and Unicode are first rewritten in one plain notation, such as `-2 1/2` or
`3*10^(8)`. The last number is then read from that, and what stands on each side of it shows
whether it is whole, or only a part of something longer such as `2*pi` or `12:30`.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from harness.study.checks.markup import last_box, without_fonts

_CURRENCY = r"[$\u00a3\u00a5\u0e3f\u20a0-\u20bf]"
_MOST_DIGITS = 4_000
_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
_SCALES |= {"trillion": 12, "\u4e07": 4, "\u4ebf": 8}
_SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion", "t": "trillion"}


class Number(NamedTuple):
    text: str
    """In the plain notation, for a message."""
    value: Fraction | None
    """None where the digits are part of something longer, or have no value, as in 1/0."""


def last_number(text: str) -> Number | None:
    """The number that an answer ends on. A box says which that is, whatever follows it."""
    if boxed := last_box(text):
        return _last_in(rf"(\({boxed}\))")
    # No number spans two paragraphs, so most of a long answer need not be rewritten.
    earlier, _, last = text.rstrip().rpartition("\n\n")
    return _last_in(last) or _last_in(earlier)


def _last_in(text: str) -> Number | None:
    text = _plain(text)
    found = deque((each for each in _TOKEN.finditer(text) if each["number"]), maxlen=1)
    if not found:
        return None
    start, end = found[0].span()
    before, after = text[max(start - 40, 0) : start], text[end : end + 40]
    left, right = _JOINS_BEFORE.search(before), _JOINS_AFTER.match(after)
    if found[0]["sign"] and not left:
        left = _OPERAND_BEFORE.search(before)
    if left or right:
        return Number(f"{left[0] if left else ''}{found[0][0]}{right[0] if right else ''}", None)
    return Number(found[0][0], _value(found[0]))


def only_number(text: str) -> Fraction | None:
    """The value of text that is one number and no more, but for a currency, percent or degree."""
    found = _TOKEN.fullmatch(_plain(text).strip(" %\u00b0").removesuffix("."))
    return _value(found) if found and found["number"] else None


# Rewriting


def _plain(text: str) -> str:
    for pattern, replacement in _UNICODE:
        text = re.sub(pattern, replacement, text)
    text = without_fonts(unicodedata.normalize("NFKC", text))
    for pattern, replacement in _NOTATION:
        text = re.sub(pattern, replacement, text)
    return text


def _ordinary(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0])


def _fraction(match: re.Match[str]) -> str:
    minus, top, bottom = (part.strip("{} ") for part in match.groups(""))
    sign = "-" * (f"{minus}{top}{bottom}".count("-") % 2)
    # After a number, the minus is a subtraction, and must not cancel.
    return f" {sign or '+' * len(minus)}{top.lstrip('-+ ')}/{bottom.lstrip('-+ ')}"


def _recurring(match: re.Match[str]) -> str:
    whole, fixed, repeated = match[1], match[2], match[3].strip("{}")
    top = int(whole + fixed + repeated) - int(whole + fixed or 0)
    return f"{top}/{'9' * len(repeated)}{'0' * len(fixed)}"


_Rules = tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...]
_RAISED = r"[\u2070\u00b9\u00b2\u00b3\u2074-\u207b\u207f]"
_LOWERED = r"[\u2080-\u2089]"
_VULGAR = r"[\u00bc-\u00be\u2150-\u215e]"
_THIN = r"(?:\\[,;: ]|\\thinspace ?|[~\u00a0\u2007-\u200a\u202f])"
_ARGUMENT = r"(\{ ?[-+]? ?[\d.,]+ ?\}|\d)"

# These come before Unicode's own normal form, which would turn ten squared into 102.
_UNICODE: _Rules = (
    (r"\{(\\[,;:! ])\}", r"\1"),
    (r"\\hspace\{[^{}]*\}", r"\\,"),
    (r"(?<=\d)(?:, ?\\! ?|\u066c)(?=\d)", ","),
    (r"(?<=\d)(?:\\(?:text|mathrm)\{[eE]\}| [eE])(?=[-+]?\d)", "e"),
    (r"\\(?:pounds|euro|yen|textdollar) ?", "$"),
    (r"\\!|\\negthinspace ?|[\u200b-\u200f\u2060]", ""),
    (r"(?<=\d)\{([,.]|\\times|\\cdot)\} ?", r"\1"),
    (rf"(?<=\d,){_THIN}(?=\d{{3}})|(?<=\d){_THIN}(?=\d{{3}}(?!\d))", ""),
    (rf"(\.(?:\d{{3}})+){_THIN}(?=\d)", r"\1"),
    (
        rf"{_RAISED}{{1,9}}[/\u2044]{_LOWERED}+|{_VULGAR}",
        lambda m: r"\frac{" + re.sub("[/\u2044]", "}{", _ordinary(m)) + "}",
    ),
    (rf"{_RAISED}+", lambda m: f"^({_ordinary(m)})"),
    (r"<sup>([^<]*)</sup>", r"^(\1)"),
    (rf"{_LOWERED}+|<sub>[^<]*</sub>", "_{}"),
    (r"(?<=\d)\uff0c", ", "),
    (r"[\u2010-\u2012\u2212\uff0d]|\u2013(?= ?[\d$\\])", "-"),
    (r"[\u2044\u2215]", "/"),
)
_NOTATION: _Rules = (
    # LaTeX's spacing and the ends of its formulae. Inside one, 5! is a factorial.
    (r"(?<=\d)!(?=[$}]|\\[)\]])", " factorial"),
    (r"\\(?:left|right|[bB]igg?[lr]?)(?![a-z])", ""),
    (rf"{_THIN}|\\(?:q?quad|displaystyle)(?![a-z])|\\[][()]|[&\t]", " "),
    (r"\\(?=[$%#{}])", ""),
    (r" {2,}", " "),
    # Currencies, and the short forms of thousand and million that go with them.
    (
        rf"(?ai)({_CURRENCY} ?[\d.,]+)([kmbt])[mn]?\b(?![$^/])",
        lambda m: f"{m[1]} {_SHORT_SCALES[m[2].lower()]}",
    ),
    (r"(?<=\d)k\b", " thousand"),
    (r"\b(?:USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|Rs\.?|US(?=\$))(?![A-Za-z])", "$"),
    (rf"(?<=-){_CURRENCY}+ ?|\$(?=[_^])", ""),
    (rf"{_CURRENCY}+", " "),
    # A star is a power, a product or emphasis.
    (r"(?<![\w)*])\*\*([^*\n]+)\*\*(?![\w*])", r"\1"),
    (r"(?:(?<=[\d)])|(?<=\b[a-z])|(?<=\b[ckm]m))(?:\*\*| \*\* )(?=\(?-?\d)", "^"),
    (r"(?<=[\w)])(?:\*| +\* +)(?=[-\w(])", "\u00d7"),
    (r"(?<=\d)_(?=\d{3}(?!\d))", ""),
    (r"(?<=[^\W_]|[)}])_(?:\{[^{}]*\}|\d+)", "\u2038"),  # a subscript, kept as a mark
    (r"(?<=[^\W\d_])[*_`]+", " "),
    (r"[*_`]+", ""),
    (r"\\(?:times|cdot|ast)(?![a-z])|[\u00b7\u00d7\u2217\u2219\u22c5\u2715\u2716\u2a2f]", "*"),
    (r"\* *\n", "*"),
    (r" {2,}", " "),
    (r"\\(?:pm|mp)(?![a-z])|\+/-", "\u00b1"),
    (r"\\div(?![a-z])|\bdivided by\b", "\u00f7"),
    (r"(?<=\d) (?:times|multiplied by) (?=\d)", "*"),
    (r"(?<=\d) plus (?=\d)", "+"),
    (r"(?<=\d) to the power(?: of)? (?=-?\d)", "^"),
    # Fractions.
    (r"\{([-\d., ]+)\\over(?![a-z])([-\d., ]+)\}", r"\\frac{\1}{\2}"),
    (rf"(?:(-) ?)?\\(?:[cdst]|nice)?frac ?{_ARGUMENT} ?{_ARGUMENT}", _fraction),
    (r"(?<!\d)(\d{0,30})\.(\d{0,30})\\(?:overline|bar|dot) ?(\{\d{1,30}\}|\d)", _recurring),
    # Degrees and ordinals are raised, but are no powers.
    (r"\^ ?\{? ?\\circ ?\}?|\\degree", "\u00b0"),
    (r"\^\{? ?(?:st|nd|rd|th)\b\}?", ""),
    (r"\{(\d+)\}(?=\^)|\{(\{-?\d+\})\}", r"\1\2"),
    (r"\\([A-Za-z]+)", r" \1 "),
    (r"\{ ?", "("),
    (r" ?\}", ")"),
    (r"(?i)\b(?:minus|negative) +(?=\.?\d)", "-"),
    (r" {2,}", " "),
    (r"-\( ?([\d.,/]+) ?\)(?! ?\^)", r"-\1"),
    (r"([=(] ?|\bis )- (?=\.?\d)", r"\1-"),
)


# Reading

_LETTER = r"[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u04ff]"
_DECIMAL = (
    r"(?:(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\ \d{3})+(?!/)|(?:['\u2019]\d{3})+)"
    r"|[1-9]\d?(?:,\d\d){1,8},\d{3})(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?"
)
_EXPONENT = r"(?:\(\ ?[-+]?\ ?\d{1,4}\ ?\)|[-+]?\d{1,4}(?!\.?\d))"
_SCALE = rf"(?ai:{'|'.join(_SCALES)})(?![a-z])"
_TOKEN = re.compile(
    rf"""
    # Digits that belong to a name or a unit: CO2, Ca(OH)2, CuSO4*5H2O, m s-1, m^2, 2-propanol.
      \([A-Z][A-Za-z\d\u2038]{{1,20}}\)\d+(?:\]\d+)?
    | {_LETTER}(?:{_LETTER}|\d|\u2038)*+(?:\*\d+H[2\u2038]\ ?O|-\d++(?![,/]\d))?(?:(?<=\d)\.\d+)*
    | \d(?:,\d){{0,3}}-[a-z]{{3,30}}(?:[ae]nol|diol|[aey]ne|anone)\b
    | \^\ ?(?:\([^()\n]*\)|[-+]?[\d.]+)
    | (?P<number>
        (?P<sign>(?<!-)[-+])?
        (?: (?P<base>{_DECIMAL})\ ?\^\ ?(?P<power>{_EXPONENT})
          | (?:(?P<whole>{_DECIMAL})\ (?:and\ )?(?=\d+/\d))?
            (?P<top>{_DECIMAL})(?:\ ?/\ ?(?P<bottom>-?{_DECIMAL}))?
            (?:(?:[eE]|\ ?[*xX]\ ?10\ ?\^\ ?)(?P<tens>{_EXPONENT}))?
        )
        (?P<scales>(?:\ ?{_SCALE}){{0,3}})
      )
    """,
    re.VERBOSE,
)

_FUNCTION = r"\b(?:[a-z]*frac|[dt]?binom|sqrt|root\ of|log|ln|exp|sin|cos|tan)\ ?\u2038?"
_OPERATOR = r"(?:[+*/^\u00b1\u00f7]|\b[bp]?mod\b|(?<=\d\ )choose)"
_CONSTANT = r"(?:[\u03c0\u221a-\u221c]|(?:pi|sqrt|log|ln|sin|cos|tan|factorial|overline|dot)\b)"
_OPERAND = r"(?:[\d)%\u03c0]|\bpi|(?<![\w'\u2019])[b-z]|\d[a-z])"
_OPERAND_BEFORE = re.compile(rf"{_OPERAND} ?\Z")
_JOINS_BEFORE = re.compile(
    rf"""(?:
        (?:{_FUNCTION}|[\u00b1\u221a-\u221c])[ (\[]*      # sqrt(2)
      | (?:[^\s(]\ ?{_OPERATOR}|{_OPERAND}\ ?-|\d\ ?[xX]\ )[ (\[]*  # 1 + 2
      | (?:\d|{_LETTER}|[)\]])\(                          # 3(2), f(2)
      | \d[.,:'\u2019]                                    # 1.3.2, 1,2, 1:2
      | [(\[]\ ?-?[\d./]+,\ (?:-?[\d./]+,\ )*             # (1, 2)
      | \d\ ?{_SCALE}\ (?:and\ )?                         # 1 million 200
    )\Z""",
    re.VERBOSE,
)
_JOINS_AFTER = re.compile(
    rf"""
        [ )]*(?:\^|\*\ ?\w|{_CONSTANT})                   # (2)^n, 2*n, 2 pi
      | [ )]*[-+/]\ ?\(?\ ?(?:[abeinxyz]\b|{_CONSTANT})   # 2 - x, 2/pi, but not 2/hour
      | \ ?[exyz]\ ?\^ | [abeinxyz]\b(?!\ (?:as|more|less|the|[a-z]+er)\b)  # 2x, but not 2x faster
      | [xX]\d | [a-zA-Z]\d\d | [eE][-+]\d                # 2x3, 1h30, 1e+99999
    """,
    re.VERBOSE,
)


def _value(number: re.Match[str]) -> Fraction | None:
    def part(name: str, otherwise: int) -> Fraction:
        return Fraction(Decimal(re.sub(r"[^-\d.]", "", number[name] or str(otherwise))))

    # An exact value costs time by the square of its length.
    if len(number[0]) + len(number["base"] or "") * abs(part("power", 0)) > _MOST_DIGITS:
        return None
    scales = sum(_SCALES[word.casefold()] for word in re.findall(_SCALE, number["scales"]))
    try:
        value = part("whole", 0) + part("top", 1) / part("bottom", 1)
        value *= part("base", 1) ** int(part("power", 1))
    except ZeroDivisionError:
        return None
    value *= Fraction(10) ** (int(part("tens", 0)) + scales)
    return -value if number["sign"] == "-" else value
