"""The arms of a new study: one with the repository's notes, and one without."""

import json
from pathlib import Path

from harness.kinds.agent.trees import Tree, matches, write_tree

_NOTES = ("CLAUDE.md", "AGENTS.md", ".claude/skills", ".agents/skills", ".codex/skills")
_TABLES = """\
[arms.without]
remove = {notes}

[arms.with]
remove = {notes}
overlay = "arms/with"
"""


def tables() -> str:
    return _TABLES.format(notes=json.dumps(_NOTES))


def write_notes(files: Tree, root: Path) -> list[str]:
    """Copy the repository's notes into the arm `with`, unless it exists, and name them."""
    if (root / "arms/with").exists():
        return []
    notes = {path: file for path, file in files.items() if matches(path, _NOTES)}
    write_tree(notes, root / "arms/with")
    return sorted(notes)
