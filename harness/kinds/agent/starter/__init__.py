"""The study that `harness tasks from-git` starts: does an agent do better with the notes?

Three modules each write a part of its `study.toml`, from the files of the newest commit:
`commands` says how the project is tested, `arms` what is compared, and `questions` what is asked.
"""

from pathlib import Path

from harness.kinds.agent.git import read_tree
from harness.kinds.agent.history import admissible
from harness.kinds.agent.starter import arms, commands, questions
from harness.study.config import FILE
from harness.study.providers import ClientFiles


def start_study(repository: Path, head: str, root: Path, clients: ClientFiles) -> list[str]:
    """Write a study that compares the repository's notes with none, and name those notes."""
    files = admissible(read_tree(repository, head), clients)
    parts = questions.opening(), commands.agent_table(files), arms.tables(), questions.tables()
    root.mkdir(parents=True, exist_ok=True)
    (root / FILE).write_text("\n".join(parts), "utf-8")
    return arms.write_notes(files, root)
