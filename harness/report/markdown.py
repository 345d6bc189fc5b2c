"""Keeping a study's own words as text, where they are put into Markdown."""

import re

_TAG_OR_ENTITY = re.compile(r"<(?=\S)|&(?=#?\w+;)")
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_MARKUP = re.compile(r"[\\`*\[\]]|(?<![^\W_])_|_(?![^\W_])|^[#>+-]|~(?=~)")
_ACTED_ON = re.compile(r"((?<!\S)\S*?(?:[@$~|]|#\d|(?i:gh-\d|www\.)|://|:[\w+-]+:)\S*)")
_LIST_NUMBER = re.compile(r"^(\d+)(?=[.)](?: |$))")
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def as_text(line: str) -> str:
    """Escape all that a renderer would take for a tag, a link, an image or emphasis."""
    line = _MARKUP.sub(r"\\\g<0>", line)
    return _TAG_OR_ENTITY.sub(lambda found: _ENTITIES[found[0]], line)


def without_tags(text: str) -> str:
    """Escape only HTML and links, for a value that a write-up may format in its own way."""
    return re.sub(r"(?<!\\)\](?=\()", r"\\]", re.sub(r"<(?=[A-Za-z/!?])", "&lt;", text))


def as_code(text: str) -> str:
    """Put a name in a code span, whose fence is longer than any run of backticks in it."""
    text = _on_one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def as_comment(text: str) -> str:
    """Escape text for a site such as GitHub, which also acts on mentions, numbers and addresses.

    No backslash stops that, so each such word becomes code.
    """
    pieces = _ACTED_ON.split(_on_one_line(text))
    escaped = "".join(as_code(p) if n % 2 else as_text(p) for n, p in enumerate(pieces))
    return _LIST_NUMBER.sub(r"\1\\", escaped)


def _on_one_line(text: str) -> str:
    """Spell out what a terminal would obey, and what would turn the words around it round."""
    spaced = re.sub(r"\s+", " ", text)
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], spaced)
