"""An agent's changes as HTML, the same on the report and on a review sheet.

Every file is named, however long the diff is. The room is shared out so that short files are shown
whole and long ones are cut alike, and each cut says how much is missing.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup

from harness.plurals import plural
from harness.record.changes import ChangedFile, Changes, Line


class Room(NamedTuple):
    """How much of a diff a page shows."""

    lines: int
    """Of all its files together."""
    characters: int
    """Of one line."""


ON_THE_REPORT = Room(lines=400, characters=500)
ON_A_SHEET = Room(lines=5_000, characters=2_000)


def diff_style() -> Markup:
    """Return its CSS, which uses the colours that both pages define."""
    return Markup(files(__package__).joinpath("diffs.css").read_text("utf-8"))


def diff_html(changes: Changes, room: Room, whole_file: str | None = None) -> Markup:
    """Return the changes as escaped HTML. `whole_file` is where a reader can find what is cut."""
    most = _fair_share([len(file.lines) for file in changes.files], room.lines)
    parts = [Markup('<p class="note warn">{}</p>').format(note) for note in changes.notes]
    parts += (Markup().join(_file(file, most, room.characters)) for file in changes.files)
    if not parts:
        return Markup('<p class="note">No file was changed.</p>')
    if whole_file and any(_is_cut(file, most, room.characters) for file in changes.files):
        where = Markup('<p class="note">The whole diff is in <code>{}</code>.</p>')
        parts.append(where.format(whole_file))
    return Markup().join(parts)


def _fair_share(lengths: Sequence[int], room: int) -> int:
    """Return the most lines that any one file may have, for all of them to fit in the room."""
    for shorter, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - shorter)
        if length > share:
            return share
        room -= length
    return max(lengths, default=0)


def _is_cut(file: ChangedFile, most: int, longest: int) -> bool:
    return len(file.lines) > most or any(len(line.text) > longest for line in file.lines)


def _file(file: ChangedFile, most: int, longest: int) -> Iterator[Markup]:
    tones = Counter(line.tone for line in file.lines)
    size = f"+{tones['added']:,} \u2212{tones['removed']:,}"
    yield Markup('<pre class="diff"><b>{} <small>{}</small></b>').format(file.name, size)
    yield from (_line(line, longest) for line in file.lines[:most])
    if left := len(file.lines[most:]):
        yield Markup('<i class="cut">\u2026 {} not shown</i>').format(plural(left, "more line"))
    yield Markup("</pre>")


def _line(line: Line, longest: int) -> Markup:
    cut = Markup()
    if left := len(line.text[longest:]):
        cut = Markup('<i class="cut"> \u2026 {} not shown</i>').format(
            plural(left, "more character")
        )
    return Markup('<span class="{}">{}{}</span>').format(line.tone, line.text[:longest], cut)
