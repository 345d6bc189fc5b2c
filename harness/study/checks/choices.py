"""The letter that an answer to a multiple-choice question chooses.

An answer may discuss every option, so its letters are weighed by how they are introduced. A stated
answer ("Answer: B") outranks a preference ("I would pick B"), then a label that opens the answer
("B) Paris"), then a mention. Two letters of equal standing are no choice.

The last two are weak signs: a label may head the first part of a worked answer, and a mention may
be a symbol, or the option that a reply was looking at when it broke off. So they count only where
nothing speaks against them.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from harness.study.checks.markup import last_box, without_fonts

_EACH_END = 10_000  # characters read of a longer answer, which bounds the time
_ALONE = re.compile(r"[\W_]*([A-Za-z])[\W_]*")
_LETTER = re.compile(
    # Not the letters of D.C., T-cell, C++, I'm or 25 degrees C. A small one needs a mark after it.
    r"(?<![A-Za-z\d\u00c0-\u024f\u00b0])(?<![A-Za-z][.'\u2019])(?<![a-z]-)"
    r"(?:[A-Z]|[a-z](?=[ \t]*(?:[.,)\]\"<]|$|or [a-z]\b)))"
    r"(?![A-Za-z\d\u00c0-\u024f+#]|[.'\u2019][A-Za-z]|-[a-z]|\. (?:coli|elegans|aureus)\b)",
    re.MULTILINE,
)
# "A noble gas" and "I think" hold words; "A because" and "I is wrong" hold letters.
_WORD_FOLLOWS = re.compile(
    r" (?!(?:is|or|and|but|because|since|as|seems|looks|fits|would be)\b)[a-z\d]|(?<=A) [A-Z][a-z]"
)
_SENTENCE_START = re.compile(r"(?:^|[\n.!?:)\-\u2013\u2014\"(])\s*\Z")

_OPTION = r"(?:option|choice|letter|answer)"
_LEAD = (
    r"(?:[\s:=(\[\"'>\-\u2013\u2014,]|\b(?:option|choice|letter|the|therefore|thus|then|clearly"
    r"|definitely|probably|most|likely|actually|still|indeed|either|both)\b)*\Z"
)
_STATED = re.compile(
    r"(?:(?:\banswers?|\b(?:correct|right|best|final|my) (?:option|choice|letter|one)s?)"
    r"(?: (?:here|to [\w ]{1,30}?))?(?: is| are|\"?\s*[:=>\n\-\u2013\u2014])"
    r"|\b(?:antwort|r\u00e9ponse|respuesta|resposta|risposta)(?: \w+)?(?: ist| est| es| ?:)"
    rf"|\u7b54\u6848[\u662f\u4e3a:]|\u6b63\u89e3\u306f|\u7b54\u3048\u306f|####){_LEAD}",
    re.IGNORECASE,
)
# "Each answer:" heads a list of the options, and "some think the answer is" reports another's.
_NOT_ITS_OWN = re.compile(
    r"(?:\b(?:each|every|other|remaining|possible|following|wrong|incorrect|tempting|your)"
    r" answers?(?: is| are)?|\banswers[: ]*\n"
    r"|\b(?:(?:some|many|people|you|one)(?: \w+){0,2} (?:think|say|assume|guess)(?: that)?"
    r"|at first(?: \w+)?,?) the answer is)" + _LEAD,
    re.IGNORECASE,
)
_PREFERRED = re.compile(
    r"(?:\b(?:choose|chose|pick|select|go(?:ing)? with|say|guess|leaves|it is|it['\u2019]s"
    rf"|(?:it|answer) (?:must|would|should|has to) be)|\u9009){_LEAD}",
    re.IGNORECASE,
)
_PRAISED = re.compile(
    r"\)?(?: \([^()\n]*\))? (?:is|seems|would be) (?:the |my )?(?:only |most )?"
    r"(?:correct|right|best|answer)\b|[^\n]{0,80}[-:(\u2013\u2014] ?correct\b(?! [a-z])",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"(?:\bnot|n['\u2019]t|\bcannot|\bnever|\bneither|\bnor|\bthan|\bout|\beliminate|\bexcept"
    r"|\b(?:mistake|error|trap) (?:is|would be) to)"
    rf"(?: (?:be|think|believe|choose|pick|say|that|it is|it's|the answer is))*{_LEAD}",
    re.IGNORECASE,
)
_DISMISSED = re.compile(
    r"\)?(?:(?:, which|, but that)?(?: is| are|'s) (?:not|wrong|incorrect|false)"
    r"| (?:isn't|cannot|can't|if)|(?: is (?:correct|right))? only (?:if|when|for|in))\b",
    re.IGNORECASE,
)
_POINTED_AT = re.compile(
    rf"(?:^|[\n.!?:]|\b(?:{_OPTION}|is|so|hence|thus|therefore|think|definitely|probably)){_LEAD}",
    re.IGNORECASE,
)
_LINE_START = re.compile(rf"(?:^|\n)[ \t>#-]*(?:{_OPTION} )?[(\[]?\Z", re.IGNORECASE)
_LABEL_END = re.compile(r"[.):\],]|[ \t]*(?:\n|$|[-(\u2013\u2014]|because)")
_AND = re.compile(
    rf"(?: |\)?(?: \([^()]*\))? ?(?:[,/&+-]|,? ?and(?:/or)?) ?(?:{_OPTION} )?\(?"
    r"|(?:(?!\bnot\b).){0,60}\b(?:or|maybe|possibly|perhaps|could also be)\b[\w ,]{0,20}\(?)",
    re.IGNORECASE,
)
_CONCLUDED = re.compile(rf"\b(?:so|hence|thus|therefore)\b{_LEAD}", re.IGNORECASE)
_SENTENCE_END = re.compile(r"\)?(?:\.|\s*\Z)")
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|correction|on (?:reflection|second))\b", re.I)
_GIVES_UP = re.compile(
    r"(?:\bcannot|n['\u2019]t|\bunable to|\bnot able to|\bimpossible to|\bno way to) (?:be )?"
    r"(?:choose|pick|decide|answer|tell|determined?|select|know)\b|\bnot enough information"
    r"|\bnone of (?:them|these|the)\b",
    re.IGNORECASE,
)
_EXAMINED = re.compile(
    r"\b(?:look(?:ing)? at|consider(?:ing)?|check(?:ing)?|examin\w+|evaluat\w+|analy[sz]\w+"
    r"|test(?:ing)?|try(?:ing)?|take|(?:start|begin)\w* with|go(?:ing)? through|depends on|if"
    r"|whether|suppose|assum\w+|first|for|about|regarding|in|each|part|step|equation|figure)"
    r"\b(?:[ ,]+\w+){0,2}[\s:.,(\[\-]*\Z",
    re.IGNORECASE,
)
_BREAKS_OFF = re.compile(
    r"(?:[,:;=(]|\s(?:the|an|is|are|was|of|to|and|or|but|so|which|that|because|with|we|it))\s*\Z"
)
_NEXT_PART = r"(?<=\s){} (?!(?:is|are|was|would|has|does|can|and|or)\b)\w"
_SECOND_NUMERAL = re.compile(r"[\s(](?:ii|II)[.)]")
_SHORT_PHRASE = re.compile(r"\W*(?!the\b)(?:[^\s.]+ ){1,3}\(", re.IGNORECASE)


class Rule(StrEnum):
    """The way in which an answer was found to choose. A grade names it."""

    BOX = "box"
    SECOND_THOUGHT = "second thought"
    STATEMENT = "stated answer"
    ALONE = "letter alone"
    PREFERENCE = "preference"
    LABEL = "label"
    MENTION = "only mention"
    NONE = "none"


class Choice(NamedTuple):
    letter: str | None
    """In capitals, or None unless the answer chooses exactly one."""
    rule: Rule
    stated: tuple[str, ...] = ()
    """Each letter that it gives as its answer, in order. More than one may be a hedge."""


class _Mention(NamedTuple):
    letter: str
    before: str
    after: str
    start: int
    hedged: bool
    """Whether it is offered along with another, as in "A or B"."""


def only_letter(text: str) -> str | None:
    """The letter of text that holds no other: `b`, `(B)` or `B.`."""
    alone = _ALONE.fullmatch(text)
    return alone[1].upper() if alone else None


@functools.lru_cache(maxsize=1)  # A grade asks for the letter, and then for the rule.
def read_choice(text: str) -> Choice:
    if len(text) > 2 * _EACH_END:
        text = f"{text[:_EACH_END].rpartition(' ')[0]}\n...\n{text[-_EACH_END:].partition(' ')[2]}"
    boxed, text = _plain(last_box(text) or ""), _plain(text)
    if letter := only_letter(text):
        return Choice(letter, Rule.BOX if boxed else Rule.ALONE)
    mentions = _upheld(text)
    stated = _letters_stated(mentions)
    if _mentions(boxed):
        in_box = _upheld(f"Answer: {boxed}")
        letter = _decide(f"Answer: {boxed}", in_box)[0]
        return Choice(letter, Rule.BOX, tuple(dict.fromkeys(stated + _letters_stated(in_box))))
    letter, rule = _decide(text, mentions)
    if rule is Rule.SECOND_THOUGHT and letter:
        stated = tuple(dict.fromkeys((*stated, letter)))
    return Choice(letter, rule, stated)


def _upheld(text: str) -> list[_Mention]:
    """Return the mentions of letters that the answer does not reject."""
    return [
        each
        for each in _mentions(text)
        if not (_DENIED.search(each.before) or _DISMISSED.match(each.after))
    ]


def _letters_stated(mentions: list[_Mention]) -> tuple[str, ...]:
    """In "the answer is A or B", both letters are stated."""
    letters, goes_on = [], False
    for each in mentions:
        if is_stated := _is_stated(each) or (goes_on and each.hedged):
            letters.append(each.letter)
        goes_on = is_stated and each.hedged
    return tuple(dict.fromkeys(letters))


def _decide(text: str, mentions: list[_Mention]) -> tuple[str | None, Rule]:
    for rule, best in _ranked(text, mentions):
        if best:
            is_single = len({each.letter for each in best}) == 1
            is_hedged = any(each.hedged for each in best)
            return (best[0].letter if is_single and not is_hedged else None), rule
    return None, Rule.NONE


def _ranked(text: str, mentions: list[_Mention]) -> Iterator[tuple[Rule, list[_Mention]]]:
    """Yield the mentions that could be the choice, from the surest kind to the least."""
    stated = list(filter(_is_stated, mentions))[-1:]
    preferred = list(filter(_is_preferred, mentions))
    doubt = max((each.start() for each in _SECOND_THOUGHT.finditer(text)), default=len(text))
    yield Rule.SECOND_THOUGHT, [each for each in stated if each.start > doubt]
    yield Rule.SECOND_THOUGHT, [each for each in preferred if each.start > doubt]
    yield Rule.STATEMENT, stated
    labels = [m for m in mentions if _LINE_START.search(m.before) and _LABEL_END.match(m.after)]
    lines = text.strip().splitlines()
    bare = {only_letter(line) for line in lines} - {None}
    if len(bare) == 1 and (only_letter(lines[0]) or only_letter(lines[-1])):
        yield Rule.ALONE, [each for each in labels if each.letter in bare]
    yield Rule.PREFERENCE, preferred
    if not mentions or _GIVES_UP.search(text, mentions[0].start):
        return
    if labels and _opens_a_list(text, labels[0]):
        return
    if labels and (len(labels) > 1 or labels[0] is mentions[0]):
        yield Rule.LABEL, labels
    if any(_is_pointed_at(text, each) for each in mentions):
        yield Rule.MENTION, mentions


def _opens_a_list(text: str, label: _Mention) -> bool:
    """Return whether a label heads the first of several parts or options, as "(a)" does."""
    if label.letter == "I":
        return bool(_SECOND_NUMERAL.search(text, label.start))
    if label.letter != "A":
        return False
    is_small = text[label.start].islower()
    opening = "(" if label.before.endswith("(") else ""
    second = re.escape(f"{opening}{'b' if is_small else 'B'}{label.after[:1]}")
    if label.after[:1] in (")", ".") and re.search(_NEXT_PART.format(second), text[label.start :]):
        return True
    return bool(_BREAKS_OFF.search(text) or _EXAMINED.search(label.before))


def _is_pointed_at(text: str, mention: _Mention) -> bool:
    """Return whether a letter that is only mentioned is offered as the answer."""
    if _EXAMINED.search(mention.before) or _BREAKS_OFF.search(text):
        return False
    if _POINTED_AT.search(mention.before):
        return True
    if not mention.before.endswith(("(", "[")) or _GIVES_UP.search(text):
        return False
    # A letter in brackets after a noun is the option in "neon (B)", but often a symbol.
    is_capital = text[mention.start].isupper()
    ends_a_sentence = bool(_SENTENCE_END.match(mention.after.removeprefix("]")))
    if _SHORT_PHRASE.fullmatch(text, 0, mention.start):
        return is_capital or ends_a_sentence
    return is_capital and ends_a_sentence


def _is_stated(mention: _Mention) -> bool:
    return bool(_STATED.search(mention.before)) and not _NOT_ITS_OWN.search(mention.before)


def _is_preferred(mention: _Mention) -> bool:
    concludes = _SENTENCE_END.match(mention.after) and _CONCLUDED.search(mention.before)
    return bool(concludes or _PREFERRED.search(mention.before) or _PRAISED.match(mention.after))


def _plain(text: str) -> str:
    text = without_fonts(unicodedata.normalize("NFKC", text))
    text = re.sub(r"(?<![\w*])(\*\*?|__?|`)([A-Za-z])\1(?!\w)", r"(\2)", text)
    text = re.sub(r"[*_`${}\r]|\\[][() ,;]", "", text)
    return re.sub(r"[ \t]+", " ", text)


def _mentions(text: str) -> list[_Mention]:
    found: list[_Mention] = []
    for match in _LETTER.finditer(text):
        start, letter = match.start(), match[0]
        before, after = text[max(start - 80, 0) : start], text[start + 1 : start + 100]
        may_be_word = letter == "I" or (letter == "A" and _SENTENCE_START.search(before))
        if may_be_word and _WORD_FOLLOWS.match(text, start + 1):
            continue
        joined = bool(found) and not _DISMISSED.match(after) and _is_joined(text, found[-1], start)
        if joined:
            found[-1] = found[-1]._replace(hedged=True)
        elif letter.islower() and not (_STATED.search(before) or _is_label(before, after)):
            continue
        found.append(_Mention(letter.upper(), before, after, start, joined))
    return found


def _is_joined(text: str, first: _Mention, start: int) -> bool:
    other = text[start].upper() != first.letter
    return other and bool(_AND.fullmatch(text, first.start + 1, start))


def _is_label(before: str, after: str) -> bool:
    """A small letter counts only as `(b)`, `option b` or at the start of a line."""
    return before.lower().endswith((" (", "option ", "choice ")) or bool(
        _LINE_START.search(before) and after.startswith((")", "."))
    )
