"""What the `harness tasks` commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli.common import console, say
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.kinds.agent import Agent
    from harness.kinds.agent.working import WorkingTasks
    from harness.study.config import Config


def agent_settings(study: Path) -> "Agent":
    """Read the `[agent]` table of the study's working copy."""
    return study_settings(study)[1]


def study_settings(study: Path) -> "tuple[Config, Agent]":
    """Read the working copy of the study file, which must have an `[agent]` table."""
    from harness.api.registry import REGISTRY
    from harness.kinds.agent import Agent
    from harness.study.inputs import working_copy
    from harness.study.text import decode

    if (data := working_copy(study, "study.toml")) is None:
        raise InputError("there is no study.toml here; start with `harness tasks from-git REPO`")
    config, kinds = REGISTRY.read(decode(data, "study.toml"))
    for kind in kinds:
        if isinstance(kind, Agent):
            return config, kind
    raise InputError("study.toml: it has no [agent] table; add one, or use an empty folder")


def working_tasks(study: Path) -> "WorkingTasks":
    from harness.api.registry import REGISTRY
    from harness.kinds.agent.working import WorkingTasks

    return WorkingTasks(study, *study_settings(study), REGISTRY.client_files)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[Iterable[str]], None]]:
    """Show a bar on a terminal. Call what it gives after each step, with any lines to print."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    screen = console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(
        *columns,
        console=screen,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not screen.is_terminal,
    )
    with bar:
        steps = bar.add_task(label, total=total)

        def advance(lines: Iterable[str]) -> None:
            for line in lines:
                say(line)
            bar.advance(steps)

        yield advance
