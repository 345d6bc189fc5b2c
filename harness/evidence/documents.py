"""Split a Markdown or plain-text file into records."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import quote

from harness.canonical import sha256
from harness.evidence.headings import Heading, markdown_headings, plain_headings
from harness.evidence.records import CONTINUES, PART_OF, Document, Link, Reading, Record

MARKDOWN = (".md", ".markdown")
LONGEST = 6000
"""A section with more characters than this is continued in further records."""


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
            into.records[ids[-1]] = Record(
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
