"""Split a Markdown or plain-text file into records, at its headings."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from urllib.parse import quote

from harness.canonical import sha256
from harness.kinds.evidence.builder.records import (
    CONTINUES,
    PART_OF,
    Document,
    EvidenceRecord,
    Link,
    Reading,
)

DIVISIONS = "section|paragraph|clause|article|rule|regulation|chapter|part"
ANNEXES = "appendix|annex|exhibit|schedule"
_NUMBERED = re.compile(
    rf"(?:(?P<word>{DIVISIONS}|§)\s*)?(?P<number>\d{{1,3}}(?:\.\d{{1,3}})*)"
    r"(?P<mark>[.:]?)(?:\s+[-\u2013\u2014]?\s*(?P<rest>.*))?$",
    re.IGNORECASE,
)
_ANNEX = re.compile(rf"({ANNEXES})\s+([A-Z]|\d+)\b", re.IGNORECASE)
_RULE = re.compile(r"([-=~^*_])\1{2,}$")
_FRONT_MATTER = re.compile(r"---\n\w[\w-]*:.*?\n---[ \t]*(?=\n|$)", re.DOTALL)
_SHORT_TITLE = re.compile(r"\"[^\"]{1,60}\"|[^.]{1,80}(?=\.(?:\s|$))")
MARKDOWN = (".md", ".markdown")
LONGEST = 6000
"""A section with more characters than this is continued in further records."""


@dataclass(frozen=True)
class Heading:
    line: int
    """Counted from 0."""
    level: int
    title: str
    number: str = ""
    height: int = 1
    """The lines that it takes up; 0 for a numbered paragraph, whose first line is also text."""


def markdown_headings(lines: list[str]) -> list[Heading]:
    from markdown_it import MarkdownIt

    text = "\n".join(lines)
    if front := _FRONT_MATTER.match(text):  # its closing rule would read as an underline
        text = "\n" * front[0].count("\n") + text[front.end() :]
    tokens = MarkdownIt().disable("inline").parse(text)
    return [
        _titled(token.map[0], int(token.tag[1]), tokens[n + 1].content, token.map[1] - token.map[0])
        for n, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]


def _titled(line: int, level: int, text: str, height: int) -> Heading:
    title = " ".join(re.sub(r"[*`\\]|\{#.*\}", "", text).split())
    if numbered := _NUMBERED.match(title):
        return Heading(line, level, title, numbered["number"], height)
    annex = _ANNEX.match(title)
    return Heading(line, level, title, f"{annex[1]} {annex[2]}".lower() if annex else "", height)


def plain_headings(lines: list[str]) -> list[Heading]:
    """Numbered sections, underlined lines, and lines that stand alone in capitals or title case."""
    bare = [_unboxed(line) for line in lines] + ["", ""]
    numbering = _Numbering()
    found: list[Heading] = []
    for n, line in enumerate(bare[:-2]):
        if not line or _RULE.match(line):
            continue
        opens = not bare[n - 1] or bool(_RULE.match(bare[n - 1]))
        underline = bare[n + 1][0] if _RULE.match(bare[n + 1]) else ""
        alone = opens and (not bare[n + 1] or bool(underline))
        match = _NUMBERED.match(line)
        if match and (match["word"] or match["mark"] or "." in match["number"] or underline):
            follows = bare[n - 1].endswith((".", ";", ":")) or bool(
                found and found[-1].line == n - 1 and "." in match["number"]
            )
            indent = len(lines[n]) - len(lines[n].lstrip(" \t"))
            if (opens or follows) and numbering.accepts(match, indent, opens, alone, underline):
                found.append(_numbered(n, match, alone, underline))
        elif alone and len(line) <= 80 and (underline or _looks_like_title(line)):
            if line.endswith(":") and found and found[-1].number:
                continue  # it leads into a list within the section
            level = 1 if underline == "=" else 2
            found.append(_titled(n, level, line, 2 if underline else 1))
            numbering.may_restart = True
    return _nested(found, bare)


def _unboxed(line: str) -> str:
    """The line without its margins, or the asterisks of a box drawn round it."""
    line = line.strip()
    return line[1:-1].strip() if line.startswith("* ") and line.endswith(" *") else line


def _looks_like_title(line: str) -> bool:
    if re.match(rf"(?i:{ANNEXES}|addendum)(?: [A-Z\d]+)?(?:$|[.:]| -)", line):
        return True
    if (
        line.endswith((".", ",", ";"))
        or not line[:1].isupper()
        or re.search(r"[<\[@/]|\(C\)", line)
    ):
        return False
    return all(word[0].isupper() for word in re.findall(r"[^\W\d][\w'-]{4,}", line))


def _numbered(line: int, match: re.Match[str], alone: bool, underline: str) -> Heading:
    rest, number = match["rest"] or "", match["number"]
    short = _SHORT_TITLE.match(rest)
    whole = alone and len(rest) <= 80 and (bool(underline) or _is_name(rest))
    if whole or (not short and len(rest) <= 60 and _looks_like_title(rest)):
        name = rest.rstrip(".")
    else:
        name = short[0] if short and _is_name(short[0]) else ""
    height = (2 if underline else 1) if whole else 0
    return Heading(line, 2 + number.count("."), f"{number} {name}".strip(), number, height)


def _is_name(text: str) -> bool:
    """Whether this names a section, and is not already its first sentence."""
    if re.search(r"\b(?:is|are|may|must|shall|will|means|can)\b|\. ", text):
        return False
    return len(text.split()) <= 4 or not text.endswith(".") or _looks_like_title(text[:-1])


class _Numbering:
    """Tells a section's number from that of a list item, or of a reference that begins a line."""

    def __init__(self) -> None:
        self.may_restart = True
        self._last: tuple[int, ...] = ()
        self._style = (0, False)
        self._next_item: tuple[int, ...] = ()
        self._seen: set[str] = set()

    def accepts(
        self, match: re.Match[str], indent: int, opens: bool, alone: bool, underline: str
    ) -> bool:
        number = tuple(map(int, match["number"].split(".")))
        rest, style = match["rest"] or "", (indent, alone and _is_name(match["rest"] or ""))
        if rest[:1].islower() and not match["mark"]:
            return False
        ahead = bool(self._last) and self._last < number and number[0] <= self._last[0] + 1 + opens
        listed = number == self._next_item and style != self._style
        restarts = opens and self.may_restart and (not self._last or indent <= self._style[0])
        # A title met before was in the table of contents.
        certain = bool(underline) or restarts or match[0] in self._seen
        if not certain and (listed or not ahead):
            self._next_item = (number[0] + 1,) if len(number) == 1 else ()
            return False
        if len(number) == 1:
            self._style = style
        self._last, self._next_item, self.may_restart = number, (), False
        self._seen.add(match[0])
        return True


def _nested(headings: list[Heading], lines: list[str]) -> list[Heading]:
    """Raise an unnumbered heading over the numbered section that starts directly below it."""
    nested = list(headings)
    for n, (heading, following) in enumerate(pairwise(headings)):
        between = lines[heading.line + heading.height : following.line]
        if not heading.number[:1].isdigit() and following.number[:1].isdigit() and not any(between):
            nested[n] = replace(heading, level=1)
    return nested


def anchor(title: str) -> str:
    """The fragment by which a Markdown link names a heading."""
    return re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


def read_document(into: Reading, path: str, url: str, text: str, digest: str) -> None:
    lines = text.split("\n")
    # Word processors put no-break spaces after `#`, where Markdown allows only plain ones.
    spaced = text.replace("\u00a0", " ").split("\n")
    markdown = markdown_headings(spaced) if path.lower().endswith(MARKDOWN) else []
    headings = markdown or plain_headings(spaced)
    document = Document(path, markdown[0].title if markdown else _first_lines(lines))
    if not headings or headings[0].line > 0:
        # What precedes the first heading has no level, so it is nothing's parent.
        headings = [Heading(0, 99, "", height=0), *headings]
    ends = [heading.line for heading in headings[1:]] + [len(lines)]
    above: list[tuple[Heading, str]] = []
    used: Counter[str] = Counter()
    for heading, end in zip(headings, ends, strict=True):
        above = [(h, parent) for h, parent in above if _contains(h, heading)]
        trail = [document.title, *(h.title for h, _ in above), heading.title]
        name = heading.number.replace(" ", "-") or anchor(heading.title)[:60] or "start"
        fragment = f"#{quote(anchor(heading.title))}" if markdown and heading.title else ""
        has_text = any(
            re.search(r"\w", line) for line in lines[heading.line + heading.height : end]
        )
        ids: list[str] = []
        for first, last in _parts(lines, heading.line, end):
            used[name] += 1
            ids.append(f"{path}#{name}" + (f"~{used[name]}" if used[name] > 1 else ""))
            passage = "\n".join(lines[first:last])
            source = {
                "url": url + fragment,
                "locator": _locator(heading, first, last),
                "source_sha256": digest,
                "literal_sha256": sha256(passage),
            }
            into.records[ids[-1]] = EvidenceRecord(
                id=ids[-1],
                label=" > ".join(dict.fromkeys(filter(None, trail))),
                text=passage,
                provenance=(source,),
                document=document,
                title=heading.title,
                number=heading.number,
                kind="evidence" if has_text else "scope",
            )
        into.links.update(Link(b, CONTINUES, a) for a, b in pairwise(ids))
        if ids and above:
            into.links.add(Link(ids[0], PART_OF, above[-1][1]))
        if ids:
            above.append((heading, ids[0]))


def _contains(outer: Heading, inner: Heading) -> bool:
    """Numbers outrank levels: 4.2 is part of 4 even where both are written `##`."""
    if outer.number and inner.number.startswith(f"{outer.number}."):
        return True
    return outer.level < inner.level


def _first_lines(lines: list[str]) -> str:
    """A plain document's title: its opening paragraph, if that is short."""
    opening = re.split(r"\n\s*\n|\n\s*[-=*]{3}", "\n".join(lines[:20]).strip())[0]
    title = " ".join(opening.split())
    return title if len(title) <= 100 else ""


def _parts(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Line ranges, cut between paragraphs, or between lines where one paragraph is too long."""
    size, gap = 0, start
    for n in range(start, end):
        if not lines[n].strip():
            gap = n
        size += len(lines[n]) + 1
        if size > LONGEST and n > start:
            cut = gap if gap > start + 2 else n
            yield from _trimmed(lines, start, cut)
            start, size = cut, sum(len(line) + 1 for line in lines[cut : n + 1])
    yield from _trimmed(lines, start, end)


def _trimmed(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    filled = [n for n in range(start, end) if lines[n].strip().strip("* ")]
    if filled:
        yield filled[0], filled[-1] + 1


def _locator(heading: Heading, first: int, last: int) -> str:
    span = f"line {last}" if last == first + 1 else f"lines {first + 1}-{last}"
    if heading.number[:1].isdigit():
        return f"section {heading.number}, {span}"
    return span
