"""The arms of a new study: one with the repository's notes, and one without."""

import json
from pathlib import Path

from harness.kinds.agent.mining.notes import Notes
from harness.kinds.agent.trees import write_tree

FOLDER = "arms/with"
_TABLES = """\
# Each task has the notes of its own day. Both arms remove those, and one then gets today's.
[arms.without]
remove = {patterns}

[arms.with]
remove = {patterns}
overlay = "{folder}"
"""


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
