"""A small skill for tests, beside an empty folder for a study of it."""

import json

from tasks import AgentStudy

SKILL = """\
---
name: release-notes
description: Use this to write release notes.
---
Open every release note with the word Behold.
"""
WORK = {"evals": [{"id": 1, "prompt": "Write the notes.", "assertions": ["Opens with Behold"]}]}


def skill_study(parent, files):
    """Write the skill into `notes`. A file's content is bytes, text, or else a JSON value."""
    skill = AgentStudy(parent / "notes")
    for path, content in ({"SKILL.md": SKILL} | files).items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        skill.write(path, text if isinstance(text, bytes) else text.encode())
    study = AgentStudy(parent / "study")
    study.root.mkdir()
    study.env |= {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(parent / "cache")}
    return study
