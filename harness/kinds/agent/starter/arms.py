"""The arms of a new study: one with the repository's notes, and one without."""

import json
import stat
from pathlib import Path
from typing import NamedTuple

from harness.files import read_plain
from harness.kinds.agent.mining.notes import Notes, folder_of, named_by_clients
from harness.kinds.agent.source.lines import PROSE_SUFFIXES, suffix
from harness.kinds.agent.trees import matches, walk, write_tree
from harness.study.providers import ClientFiles

FOLDER = "arms/with"
LONGEST_NOTE = 1 << 18
"""In bytes. Commands are looked for in no more of a note than this."""
_TABLES = """\
# Each task has the notes of its own day. Both arms remove those, and one then gets today's.
[arms.without]
remove = {patterns}

[arms.with]
remove = {patterns}
overlay = "{folder}"
"""


class Note(NamedTuple):
    text: str
    folder: str
    """The folder that it is about. The root has an empty name."""


def tables(notes: Notes) -> str:
    return _TABLES.format(patterns=json.dumps(notes.patterns, ensure_ascii=False), folder=FOLDER)


def write_notes(notes: Notes, root: Path) -> list[str]:
    """Copy the repository's notes into the arm `with`, unless it exists. Return what to tell."""
    if (root / FOLDER).exists():
        return [f"The folder {FOLDER} is left as it was."]
    write_tree(notes.files, root / FOLDER)
    if not notes.files:
        return [
            f"The folder {FOLDER} is empty: put the notes or skills to try in it.",
            *notes.remarks,
        ]
    return [
        f"The folder {FOLDER} holds {', '.join(notes.files)}.",
        *(f"  {each}" for each in notes.remarks),
    ]


def written_notes(root: Path, clients: ClientFiles) -> list[Note]:
    """Read the notes that the arm `with` now has. A skill is none, since few tasks load it."""
    notes, named = [], named_by_clients(clients)
    for path, info in sorted(walk(root / FOLDER)):
        is_skill = any(f"/{folder}/" in f"/{path}" for folder in clients.skills)
        if stat.S_ISREG(info.st_mode) and suffix(path) in PROSE_SUFFIXES and not is_skill:
            text = read_plain(root / FOLDER / path)[:LONGEST_NOTE].decode("utf-8-sig", "replace")
            # Any other file is there because a note imports it, wherever it is kept.
            notes.append(Note(text, folder_of(path) if matches(path, named) else ""))
    return notes
