"""What in an agent's work would tell a reviewer which arm or provider it came from."""

import glob
from collections.abc import Collection, Iterator
from functools import partial

from harness.drivers.skills import skill_name
from harness.kinds.agent.tasks import frozen_task, frozen_tasks, overlay_of
from harness.kinds.agent.trees import matches
from harness.reviewing.showing import Giveaways
from harness.study.design import Design

_MAKERS = ("Claude", "Claude Code", "Anthropic", "Codex", "ChatGPT", "OpenAI")


def giveaways(designs: Collection[Design]) -> Giveaways:
    """Return them for the trials that were sent from these designs."""
    patterns, names = set[str](), {*_MAKERS}
    for design in designs:
        of_clients = set(_clients_files(design))
        of_arms = [
            path for path in _differing_files(design) if not _is_to_be_worked_on(design, path)
        ]
        patterns.update(of_clients, (f"/{glob.escape(path)}" for path in of_arms))
        patterns.update(pattern for arm in design.config.arms.values() for pattern in arm.remove)
        names.update(f"{name}/" if name.rfind(".") == 0 else name for name in of_clients)
        names.update(name for path in of_arms for name in _names_for(path))
        names.update(each.model for each in design.config.all_providers.values() if each.model)
    return Giveaways(partial(matches, patterns=patterns), tuple(sorted(names)))


def _clients_files(design: Design) -> Iterator[str]:
    """Yield the name of each file or folder that a client reads, such as `.claude`."""
    files = design.registry.client_files
    for pattern in (*files.instructions, *files.skills, *files.settings):
        yield pattern.partition("/")[0]


def _differing_files(design: Design) -> Iterator[str]:
    """Yield the path of each file that some arm adds, unless all add the very same."""
    overlays = [overlay_of(design, arm) for arm in design.config.arms]
    for path in {path for overlay in overlays for path in overlay}:
        if design.config.ablate or len({overlay.get(path) for overlay in overlays}) > 1:
            yield path


def _is_to_be_worked_on(design: Design, path: str) -> bool:
    """Say whether it is an arm's version of a task's own code. To hide that would hide the work."""
    tasks = (frozen_task(design, name) for name in frozen_tasks(design).tasks)
    return not _is_prose(path) and any(path in task.workspace for task in tasks)


def _is_prose(path: str) -> bool:
    return path.lower().endswith(".md")


def _names_for(path: str) -> Iterator[str]:
    """Yield what an agent might call a file. A name such as `test` is too common to be masked."""
    if "/" in path:
        yield path
    if _is_prose(path):
        yield path.rpartition("/")[2]
    if skill := skill_name(path):
        yield from (f"{skill} skill", f"`{skill}` skill", f"skill {skill}", f"skills/{skill}")
