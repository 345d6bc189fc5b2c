"""What an answer's English says: that the package was truncated, and which figures it gives."""

import re
from collections.abc import Iterator

_TRUNCATION = re.compile(
    r"\btruncat(?:ed|ions?|es?|ing)\b|\bcut (?:short|off)\b(?= by|[.,;]| and| at| to|$)"
    r"|\b(?:omitted|left out|dropped)\b(?=[^.;]{0,40}\b(?:budgets?|(?:size|byte|record) limits?)\b)"
)
# A negation governs the mention only across words like these. Any other word, as in "cannot be
# established because it is truncated", shows that the negation is about something else.
_BRIDGE = (
    "a|actually|all|an|any|anything|appear|appears|are|at|be|been|being|believe|budget|by|byte|case"
    "|content|context|data|declare|declared|evidence|flagged|had|has|have|in|incomplete|indicate"
    "|indicated|indication|is|it|its|lexical|list|marked|material|node|of|omissions?|omitted|or"
    "|package|part|passages?|records?|report|reported|results?|retrieval|say|search|seem|selected"
    "|show|shows|signs?|sources?|subject|suffer|text|that|the|there|think|this|to|true|was|way|were"
)
_NEGATED = re.compile(
    r"(?:\b(?:no|not|never|nor|neither|none|nothing|without|zero|non|un|false that|free (?:of|from)"
    rf"|whether|if|rather than)|n't)(?:[ ._-](?:{_BRIDGE}))*[ ._-]$"
)
_PRESUPPOSED = re.compile(r"\b(?:the|this|its|in a) $")
_DENIED_AFTERWARDS = re.compile(
    r"(?: (?:flag|field|status))?(?: ?[:=?]| is| was)? ?\(?(?:set to )?"
    r"(?:false\b|absent\b|(?:no|none)(?= ?[.,;)]|$))"
    r"|(?: of(?: \w+){1,2})? (?:(?:did|does|has|was|is) ?(?:not|n't)|never) (?:been )?"
    r"(?:occur|happen|appl|present|report|declared|needed|an issue|take place)"
)

_NUMBER_WORDS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
"""
_VALUES = dict(zip(_NUMBER_WORDS.split(), [*range(20), *range(20, 100, 10)], strict=True))
_MONTHS = "January February March April May June July August September October November December"
_MONTH = "|".join(_MONTHS.split())
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
_FIGURE = re.compile(
    rf"\b(?P<date>(?:{_DAY} )?({_MONTH})(?: {_DAY}\b)?(?:,? (\d{{4}}))?)\b"
    r"|\b(?P<iso>\d{4}-\d\d-\d\d)\b"
    r"|(?<![\w.])(?P<number>\d+(?:,\d{3})*(?:\.\d+)*)"
    rf"|\b(?P<word>(?i:(?:\w+ty[- ])?(?:{'|'.join(_VALUES)})))\b"
)
_SECTION = re.compile(
    r"(?:\b(?:sub)?(?:section|paragraph|clause|article|regulation|chapter|page|line)s?|§) ?"
    r"\d[\d.]*(?:\(\w+\))*(?:(?:,| and| or| to) \d+\.[\d.]+)*",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"[^.!?]{0,40}?\b(unless|except|only (?:if|when|where)|provided(?:,? however,?)? that"
    r"|(?:so|as) long as|subject to|on condition|save (?:where|that))\b"
    r"|[ ,;:(\u2013\u2014-]*(if|until|but not|but only|provided)\b",
    re.IGNORECASE,
)


def states_truncation(summary: str) -> bool:
    """Whether some mention of truncation affirms it."""
    text = " ".join(re.sub(r"[\"`*\u201c\u201d]", "", summary.lower()).split())
    text = text.replace("\u2019", "'").replace("_", " ")
    for mention in _TRUNCATION.finditer(text):
        before = text[max(0, mention.start() - 120) : mention.start()]
        negated = _NEGATED.search(before) and not _PRESUPPOSED.search(before)
        if not negated and not _DENIED_AFTERWARDS.match(text, mention.end()):
            return True
    return False


def uncited_figures(statement: str, quotes: list[str]) -> list[str]:
    """The statement's figures and dates that no quote has in any spelling."""
    quoted = {key for quote in quotes for _, keys in _figures(quote) for key in keys}
    claimed = _figures(_SECTION.sub(" ", statement))
    # "One" is more often a pronoun than a figure.
    found = (text for text, keys in claimed if keys[0] not in quoted and text.lower() != "one")
    return list(dict.fromkeys(found))


def condition_after(text: str, end: int) -> tuple[str, int] | None:
    """The condition, and its offset, that follows closely on `text[:end]` in the same sentence."""
    if text[:end].rstrip().endswith((".", "!", "?")):
        return None
    following = " ".join(text[end : end + 400].split())
    if not (match := _CONDITION.match(following)):
        return None
    words = match[1] or match[2]
    return words, text.index(words.split()[0], end)


def _figures(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each figure as written, with its value and then the vaguer values that it also supports."""
    for match in _FIGURE.finditer(" ".join(text.split())):
        if match["number"]:
            number = match["number"].replace(",", "")
            yield match[0], [number.rstrip("0").rstrip(".") if "." in number else number]
        elif match["word"]:
            parts = re.split("[- ]", match["word"].casefold())
            yield match[0], [str(sum(_VALUES.get(part, 0) for part in parts))]
        elif match["iso"]:
            yield match[0], _date(*map(int, match["iso"].split("-")))
        else:
            day, month, year = match[2] or match[4], match[3], match[5]
            if day or year or month != "May":
                index = _MONTHS.split().index(month) + 1
                yield match[0], _date(int(year or 0), index, int(day or 0))


def _date(year: int, month: int, day: int) -> list[str]:
    forms = [(year, day), (year, 0), (0, day), (0, 0)]
    return [f"{y}-{month}-{d}" for y, d in forms] + [str(year)]
