"""Turn English text into search terms, and find the abbreviations that it defines."""

import functools
import re
import unicodedata
from collections.abc import Iterator

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+")
_VERSION_MARK = re.compile(r"v(?=\d)")
_STOP_WORDS = """
    a about after again all also am an and any anyone anything are aren as at be because been
    before being both but by can cannot could d did didn do does doesn doing don during each either
    else
    ever explain for from get gets getting got had happen happens has have having he her here him
    his how i if in into is isn it its just let ll m many may me mean meant might mine much must my
    myself need no nor not now of off on once only onto or our ours out over please re really s
    said say says shall she should so some somebody someone something still such t tell than that
    the their them then there these they this those to too under until up upon us ve very want was
    we were what when where whether which while who whom whose why will with won would yet you your
"""
_STOP = frozenset(_STOP_WORDS.split())
_IRREGULAR = {
    "children": "child", "paid": "pay", "sold": "sell", "sale": "sell", "given": "give",
    "gave": "give", "made": "make", "kept": "keep", "lost": "lose", "held": "hold",
    "taken": "take", "took": "take", "written": "write", "sent": "send", "left": "leave",
    "liability": "liable", "liabilities": "liable", "died": "die", "death": "die", "dies": "die",
    "using": "use", "used": "use", "people": "person", "women": "woman", "men": "man",
}  # fmt: skip
# Each rule is tried once, in order: plurals, verb endings, spelling, then derived forms.
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=..)ie[sd]$", "y"),
        (r"(?<=..[^sui])s$", ""),
        (r"(?<=....)ly$(?<!pply)", ""),
        (r"^(.*[aeiouy].*?)(?<=...)(?:ing|(?<!e)ed)$", r"\1"),
        (r"(?<=...)iz(?=e$|ation$|$)", "is"),
        (r"(?<=..)ence?$", "ens"),
        (r"(?<=...)our$", "or"),
        (r"(?<=..)ication$", "y"),
        (r"(?<=...)ssion$", "t"),
        (r"(?<=...)ment$", ""),
        (r"(?<=....)(?:ation|ate?|ance|ability|able|ness|ity)$|(?<=...[st])ion$", ""),
        (r"(?<=...)e$", ""),
        (r"(?<=..)([b-df-hj-np-rtv])\1$", r"\1"),
    )
]

_SHORT = r"[A-Z]{2,8}"
_LONG = r"[^\W\d][\w'\u2019-]*(?:\s+[\w'\u2019-]+){1,9}"
_BRACKETED = re.compile(rf"\([\"\u201c]?({_SHORT})[\"\u201d]?\)")
_SPELT_OUT = re.compile(
    rf"\b({_SHORT})[\"\u201d*]*(?:\s+\(|\s+(?:means|stands\s+for)\s+|\s*[:=]\s+)({_LONG})"
)
_MINOR = frozenset({"a", "an", "and", "for", "in", "of", "the", "to"})


def words(text: str) -> list[str]:
    """Lower-case words and numbers, without those too common to search for."""
    folded = _VERSION_MARK.sub(" ", unicodedata.normalize("NFKC", text).casefold())
    return [word for word in _WORD.findall(folded) if word not in _STOP]


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


@functools.lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """One spelling for the forms of a word: "modifies" and "modification" both give "modify"."""
    if word[0].isdigit():
        return word.replace(",", "").removesuffix(".00").removesuffix(".0")
    if len(word) > 40:  # no word of English, and the rules would be slow on it
        return word
    word = _IRREGULAR.get(word, word)
    for pattern, replacement in _RULES:
        word = pattern.sub(replacement, word)
    return word


def abbreviations(text: str) -> Iterator[tuple[str, str]]:
    """Each abbreviation defined in the text, with the words whose initials it is."""
    for match in _BRACKETED.finditer(text):
        before = text[max(0, match.start() - 160) : match.start()].split()
        if meaning := _spelling(match[1][::-1], before[::-1]):
            yield match[1], " ".join(reversed(meaning))
    for match in _SPELT_OUT.finditer(text):
        if meaning := _spelling(match[1], match[2].split()):
            yield match[1], " ".join(meaning)


def _spelling(letters: str, candidates: list[str]) -> list[str]:
    """The first few candidates, if their initials are the letters."""
    taken: list[str] = []
    for candidate in candidates:
        word = candidate.strip('*_"\u201c\u201d')
        if word[:1].upper() == letters[0]:
            letters = letters[1:]
        elif word.lower() not in _MINOR:
            break
        elif not taken:
            continue
        taken.append(word)
        if not letters:
            return taken
    return []
