"""An agent's `changes.diff` as it is shown to readers, without what only `git apply` needs."""

from collections.abc import Iterator
from typing import NamedTuple

_TONES = {"+": "added", "-": "removed", "@": "place", "\\": "place"}


class Line(NamedTuple):
    tone: str
    """It is `added`, `removed`, `place` for a line about the file, or empty if unchanged."""
    text: str


class ChangedFile(NamedTuple):
    name: str
    lines: list[Line]


class Changes(NamedTuple):
    notes: list[str]
    """What the diff says that it leaves out."""
    files: list[ChangedFile]

    def as_text(self) -> str:
        """Return it as plain text. No line of a file can start as a file's heading does."""
        parts = [f"Note: {note}" for note in self.notes]
        for file in self.files:
            parts += f"File {file.name}", *(line.text for line in file.lines)
        return "\n".join(parts)


def read_changes(diff: str) -> Changes:
    head, *parts = f"\n{diff}".split("\ndiff --git ")
    notes = [line.removeprefix("# ") for line in head.split("\n") if line.startswith("# ")]
    files = []
    for part in parts:
        both_names, *lines = part.split("\n")
        name = both_names[: len(both_names) // 2]  # the same name twice, as nothing is renamed
        if name.startswith('"'):
            name = name[1:-1].replace('\\"', '"')
        files.append(ChangedFile(name.removeprefix("a/"), list(_lines(lines))))
    return Changes(notes, files)


def _lines(lines: list[str]) -> Iterator[Line]:
    in_hunks = False
    for line in filter(None, lines):
        in_hunks = in_hunks or line.startswith("@@")
        if in_hunks:
            yield Line(_TONES.get(line[0], ""), line.removesuffix("\r"))
        elif line == "GIT binary patch":
            yield Line("place", "a binary file")
            return
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield Line("place", line)
