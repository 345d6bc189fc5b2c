"""Keeping a study's own words as text, where they are put into Markdown."""

import re

_TAG_OR_ENTITY = re.compile(r"<(?=\S)|&(?=#?\w+;)")
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_MARKUP = re.compile(r"[\\`*\[\]]|(?<![^\W_])_|_(?![^\W_])|^[#>+-]|~(?=~)")


def as_text(line: str) -> str:
    """Escape all that a renderer would take for a tag, a link, an image or emphasis."""
    line = _MARKUP.sub(r"\\\g<0>", line)
    return _TAG_OR_ENTITY.sub(lambda found: _ENTITIES[found[0]], line)


def without_tags(text: str) -> str:
    """Escape only HTML and links, for a value that a write-up may format in its own way."""
    return re.sub(r"(?<!\\)\](?=\()", r"\\]", re.sub(r"<(?=[A-Za-z/!?])", "&lt;", text))
