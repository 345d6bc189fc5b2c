"""The study that `harness tasks from-git` starts: what do the notes change?

Three modules each write a part of its `study.toml`, from the files of the newest commit:
`commands` says how the project is tested, `arms` what is compared, and `questions` what is asked.
"""

from collections.abc import Mapping
from pathlib import Path

from harness.kinds.agent.mining.miner import admissible
from harness.kinds.agent.mining.notes import gather_notes
from harness.kinds.agent.starter import arms, commands, questions
from harness.kinds.agent.trees import Tree
from harness.study.config import FILE
from harness.study.providers import ClientFiles


def start_study(files: Tree, root: Path, clients: Mapping[str, ClientFiles]) -> list[str]:
    """Write a study that compares a commit's notes with none. Return what to tell of those."""
    notes = gather_notes(files, clients)
    every = ClientFiles.joined(clients.values())
    agent = commands.agent_table(admissible(files, every))
    root.mkdir(parents=True, exist_ok=True)
    told = arms.write_notes(notes, root)
    rules = questions.rules_in(arms.written_notes(root, every))
    parts = questions.opening(), agent, arms.tables(notes), questions.tables(rules)
    (root / FILE).write_text("\n".join(parts), "utf-8")
    return [*told, *questions.remarks(rules)]
