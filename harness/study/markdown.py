"""Where the sections of a Markdown file, or its list items, begin and end.

markdown-it says which lines are headings and items, so a `#` in a code block or a comment is none.
The places are then counted in the file's own bytes. Cutting a passage out therefore leaves every
other byte as it was, whatever the line endings, the encoding or the byte-order mark.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import webencodings

from harness.study.ablate import Split
from harness.study.text import decode

if TYPE_CHECKING:
    from markdown_it.token import Token

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # as CommonMark ends a line
_FRONT_MATTER_ENDS = {"---": ("---", "..."), "+++": ("+++",)}


class Passage(NamedTuple):
    """A section or a list item. It runs from the byte `start` up to the byte `end`."""

    title: str
    text: str
    start: int
    end: int


class _Lines(NamedTuple):
    title: str
    start: int
    end: int


def passages(data: bytes, file: str, split: Split, encoding: str) -> list[Passage]:
    """Return a file's sections or items, in order. Raises InputError if it is not text."""
    from markdown_it import MarkdownIt  # only a freeze needs it

    lines = _LINE.findall(decode(data, file, encoding))
    skipped = _front_matter(lines)
    tokens = MarkdownIt("commonmark").parse("\n" * skipped + "".join(lines[skipped:]))
    found = _sections(tokens, len(lines)) if split == "headings" else _items(tokens, lines)
    starts = _starts(lines, data, encoding)
    return [
        Passage(" ".join(title.split()), "".join(lines[start:end]), starts[start], starts[end])
        for title, start, end in found
    ]


def _front_matter(lines: Sequence[str]) -> int:
    """Count the lines of any YAML or TOML at the top, which Markdown would take for headings."""
    if lines and (ends := _FRONT_MATTER_ENDS.get(lines[0].rstrip())):
        for count, line in enumerate(lines[1:], 2):
            if line.rstrip() in ends:
                return count
    return 0


def _starts(lines: Sequence[str], data: bytes, encoding: str) -> list[int]:
    """Return the byte at which each line starts, and then the length of the file."""
    codec = webencodings.decode(data, encoding)[1].codec_info
    sizes = [len(codec.encode(line)[0]) for line in lines]
    byte_order_mark = len(data) - sum(sizes)
    return list(accumulate(sizes, initial=byte_order_mark))


def _sections(tokens: Sequence["Token"], line_count: int) -> Iterator[_Lines]:
    """Yield the sections under the highest level of heading that occurs at least twice.

    A lone heading of a higher level, such as a title, ends a section and begins none.
    """
    headings = [
        (int(token.tag[1]), token.map[0], tokens[index + 1].content)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    counts = Counter(level for level, _, _ in headings)
    chosen = min((level for level, count in counts.items() if count > 1), default=0)
    dividing = [heading for heading in headings if heading[0] <= chosen]
    ends = [*(start for _, start, _ in dividing), line_count][1:]
    for (level, start, title), end in zip(dividing, ends, strict=True):
        if level == chosen:
            yield _Lines(title, start, end)


def _items(tokens: Sequence["Token"], lines: Sequence[str]) -> Iterator[_Lines]:
    """Yield the top-level items, each without the blank lines that set off what follows it."""
    for index, token in enumerate(tokens):
        if token.type == "list_item_open" and token.level == 1 and token.map:
            if tokens[index + 1].type == "list_item_close":
                continue
            start, end = token.map
            while not lines[end - 1].strip(" \t\r\n"):
                end -= 1
            opens_with_text = tokens[index + 1].type == "paragraph_open"
            yield _Lines(tokens[index + 2].content if opens_with_text else lines[start], start, end)
