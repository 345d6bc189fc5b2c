"""Find a quotation in a record, exactly or as nearly as can be."""

import difflib
import re
from collections.abc import Iterable

Span = tuple[int, int]


def exact_span(text: str, quote: str) -> Span | None:
    start = text.find(quote) if quote.strip() else -1
    return None if start < 0 else (start, start + len(quote))


def spaced_span(text: str, quote: str) -> Span | None:
    """Where the quote is, if each run of white space counts as any other."""
    wanted = " ".join(quote.split())
    words = list(re.finditer(r"\S+", text))
    flat = " ".join(word[0] for word in words)
    start = flat.find(wanted) if wanted else -1
    if start < 0:
        return None

    def original(offset: int) -> int:
        word = words[flat.count(" ", 0, offset)]
        return word.start() + offset - (flat.rfind(" ", 0, offset) + 1)

    return original(start), original(start + len(wanted) - 1) + 1


def nearest_passage(text: str, quote: str) -> str:
    """The stretch of the text that shares most with the quote; empty if no word is shared."""
    words = list(re.finditer(r"\S+", text))
    ours, theirs = [_bare(word[0]) for word in words], [_bare(w) for w in quote.split()[:400]]
    run = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match()
    if not run.size:
        return ""
    first = max(0, run.a - run.b)
    last = min(len(words), run.a - run.b + len(theirs)) - 1
    # Words added to a quote push the window out, past where the quote's own ends are.
    first = next((n for n in range(first, run.a + 1) if ours[n] == theirs[0]), first)
    ends = range(last, run.a + run.size - 2, -1)
    last = next((n for n in ends if ours[n] == theirs[-1]), last)
    return text[words[first].start() : words[last].end()]


def nearest_name(name: str, known: Iterable[str]) -> str:
    """The most alike, however little; empty only if there is none to choose."""
    return next(iter(difflib.get_close_matches(name[:1000], list(known), n=1, cutoff=0)), "")


def _bare(word: str) -> str:
    return re.sub(r"\W", "", word.casefold()) or word
