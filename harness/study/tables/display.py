"""A workbook's number or date as its cell displays it, in an English locale."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_UNKNOWN = "its number format is not supported, so the plain value is read. Store it as text."
_REGIONAL = "this date's display depends on the computer, so it is read as year-month-day."
_ROUNDED = "read as displayed, which rounds the stored number."
_LONG = "a spreadsheet keeps only 15 digits of a number. Check it, and store it as text."

# Excel's built-in short date, short date and time, and "system" long date and time.
_REGIONAL_FORMAT = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(F[48]00|x-sys)", re.IGNORECASE)
_UNSHOWN = re.compile(
    r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+|\$-0*[0-9a-f]{1,2}09|\$-en.*)\]",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|y+|m+|d+|h+|s+|[#0][#0,]*(?:\.[#0]*)?(?:e\+0+)?|.',
    re.IGNORECASE | re.DOTALL,
)
_DIGITS = re.compile(r"([#,]*[0,]*)(?<!,)(?:\.(0*)(#*))?(?:[eE]\+(0+))?")
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)

Value = bool | int | float | date | time | timedelta


class _UnsupportedError(Exception):
    """The format asks for something that is not reproduced here."""


def display(value: Value, code: str) -> tuple[str, str | None]:
    """The text under the number format `code`, and a doubt about it, if there is one."""
    if isinstance(value, bool):
        return str(value).upper(), None
    try:
        if isinstance(value, int | float):
            return _number(value, code)
        if _REGIONAL_FORMAT.match(code):
            return _plain(value), _REGIONAL
        return _moment(value, _sections(code)[0]), None
    except _UnsupportedError:
        return _plain(value), _UNKNOWN


def _plain(value: Value) -> str:
    if isinstance(value, int | float):
        return format(Decimal(str(value) if isinstance(value, int) else f"{value:.15g}"), "f")
    return str(value).removesuffix(" 00:00:00")


def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, then any for negative numbers and for zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        elif not _UNSHOWN.fullmatch(token):
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token[0] in '"\\':
        return token[1:].removesuffix('"' if token[0] == '"' else "")
    if token[0] in "_*":  # padding
        return ""
    if currency := re.fullmatch(r"\[\$([^-]+)(-.*)?\]", token):
        return currency[1]
    if token[0].isalnum() or token[0] in "[#?@":
        raise _UnsupportedError
    return token


def _number(value: float, code: str) -> tuple[str, str | None]:
    sections = [tokens for tokens in _sections(code) if tokens != ["@"]] or [["General"]]
    index = 1 if value < 0 else 2 if value == 0 else 0
    tokens = sections[index if index < len(sections) else 0]
    slots = [n for n, token in enumerate(tokens) if token[0] in "#0" or token.lower() == "general"]
    if len(slots) != 1 or "." in tokens:
        raise _UnsupportedError
    (slot,) = slots
    number = Decimal(_plain(abs(value))).scaleb(2 * tokens.count("%"), _EXACT)
    digits = _digits(number, tokens[slot])
    before, after = ("".join(map(_literal, part)) for part in (tokens[:slot], tokens[slot + 1 :]))
    shown = Decimal("0" + digits.replace(",", ""))
    sign = "-" if value < 0 and shown and len(sections) == 1 else ""
    doubt = _LONG if abs(value) >= 1e15 else _ROUNDED if shown != number else None
    return (sign + before + digits + after).strip(), doubt


def _digits(number: Decimal, pattern: str) -> str:
    if not number.is_finite():
        raise _UnsupportedError
    if pattern.lower() == "general":
        return format(number, "f")
    parts = _DIGITS.fullmatch(pattern)
    if not parts or (parts[4] and parts[1] != "0"):
        raise _UnsupportedError
    whole, fixed, optional, power = parts.groups("")
    step = Decimal(1).scaleb(-len(fixed + optional))
    exponent = 0
    if power and number:
        exponent = Context(len(fixed + optional) + 1, ROUND_HALF_UP).plus(number).adjusted()
    rounded = number.scaleb(-exponent, _EXACT).quantize(step, context=_EXACT)
    left, _, right = format(rounded, "f").partition(".")
    left = left.lstrip("0").zfill(whole.count("0"))
    if "," in whole:
        left = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", left)
    right = "." + right.rstrip("0").ljust(len(fixed), "0") if "." in pattern else ""
    return left + right + (f"E{exponent:+0{len(power) + 1}}" if power else "")


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    codes = [token.lower() for token in tokens]
    fields = _clock(value, twelve="am/pm" in codes)
    if isinstance(value, date):
        fields |= _calendar(value)
    # "m" is the minute after an hour or before a second, and the month anywhere else.
    units = [
        (n, code.strip("[")[:1]) for n, code in enumerate(codes) if re.match(r"\[?[a-z]", code)
    ]
    for at, (n, unit) in enumerate(units):
        before, after = units[max(at - 1, 0)][1], units[min(at + 1, len(units) - 1)][1]
        if unit == "m" and (before == "h" or after == "s"):
            codes[n] = codes[n].replace("m", "minute")
    pairs = zip(codes, tokens, strict=True)
    return "".join(fields.get(code) or _literal(token) for code, token in pairs).strip()


def _clock(value: date | time | timedelta, *, twelve: bool) -> dict[str, str]:
    if isinstance(value, timedelta):
        seconds = round(value.total_seconds())
    elif isinstance(value, datetime | time):
        seconds = value.hour * 3600 + value.minute * 60 + value.second
        seconds += round(value.microsecond / 1e6)
    else:
        seconds = 0
    if seconds < 0 or (seconds == 86_400 and not isinstance(value, timedelta)):
        raise _UnsupportedError
    hours, minute, second = seconds // 3600, seconds // 60 % 60, seconds % 60
    hour = (hours - 1) % 12 + 1 if twelve else hours % 24
    fields = {"am/pm": "AM" if hours % 24 < 12 else "PM"}
    for code, number in {"h": hour, "minute": minute, "s": second}.items():
        fields |= {code: str(number), code * 2: f"{number:02}"}
    if isinstance(value, timedelta):
        fields |= {"[h]": str(hours), "[hh]": f"{hours:02}"}
    return fields


def _calendar(day: date) -> dict[str, str]:
    month, weekday = _MONTHS.split()[day.month - 1], _DAYS.split()[day.weekday()]
    return {
        "yyyy": f"{day.year:04}",
        "yy": f"{day.year % 100:02}",
        "m": str(day.month),
        "mm": f"{day.month:02}",
        "mmm": month[:3],
        "mmmm": month,
        "d": str(day.day),
        "dd": f"{day.day:02}",
        "ddd": weekday[:3],
        "dddd": weekday,
    }
