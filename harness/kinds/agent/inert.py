"""The files of an arm that neither CLI uses in a trial: sub-agents and plugins.

An arm that differs from another only by these would show "no effect" for something that was never
tried, so the freeze refuses it.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations

from msgspec import structs

from harness.drivers.skills import front_matter, skill_name
from harness.errors import InputError
from harness.kinds.agent.trees import File, Tree, matches
from harness.plurals import first_few
from harness.study.config import FILE, Arm

_SUB_AGENTS = (".claude/agents", ".codex/agents")
_PLUGINS = (".claude/plugins", ".agents/plugins", ".codex/plugins")
_MANIFEST = re.compile(r"(.*/)?\.(claude|codex)-plugin/[^/]+")
_PARTS_OF_A_PLUGIN = ("agents", "commands", "hooks", "skills", "scripts", "README.md", "LICENSE")
_SKILL_S_AGENT = re.compile(r"""^agent:[ \t]*["']?([\w-]+)""", re.MULTILINE)
_ADVICE = (
    "A trial has no tool that starts a sub-agent, and loads no plugin. Put a plugin's skills in "
    ".claude/skills and .agents/skills. To try a sub-agent with Claude Code, add a skill whose "
    "front matter has `context: fork` and `agent: NAME`"
)


def inert_files(overlay: Mapping[str, File]) -> set[str]:
    patterns = [*_SUB_AGENTS, *_PLUGINS]
    for manifest in filter(None, map(_MANIFEST.fullmatch, overlay)):
        patterns.append(f"/{manifest[0]}")
        if not manifest[1]:
            patterns += (f"/{part}" for part in _PARTS_OF_A_PLUGIN)
        elif not manifest[1].startswith("."):  # one among a CLI's own skills is still a skill
            patterns.append(f"/{manifest[1]}")
    used = set(_agents_of_skills(overlay))
    return {path for path in overlay if matches(path, patterns)} - used


def _agents_of_skills(overlay: Mapping[str, File]) -> Iterator[str]:
    fronts = {
        path: front_matter(file.data.decode(errors="replace"))
        for path, file in overlay.items()
        if path.startswith(".claude/")
    }
    skills = filter(skill_name, fronts)
    for name in {name for path in skills for name in _SKILL_S_AGENT.findall(fronts[path])}:
        titled = re.compile(rf"""^name:[ \t]*["']?{name}(?![\w-])""", re.MULTILINE)
        agents = (path for path in overlay if path.startswith(".claude/agents/"))
        yield from (path for path in agents if titled.search(fronts[path]))


def vet_arms(arms: Mapping[str, Arm], overlays: Mapping[str, Tree]) -> list[str]:
    """Raise InputError if an arm's only difference is inert. Return a warning for any other."""
    inert = {name: inert_files(overlays[name]) for name in arms}
    live = {
        name: {path: file for path, file in overlays[name].items() if path not in inert[name]}
        for name in arms
    }
    for name in (name for name in arms if inert[name] and not live[name]):
        raise InputError(
            f"{FILE}: arms.{name}.overlay: it adds only {_listed(inert[name])}, which would do "
            f"nothing. {_ADVICE}"
        )
    settings = {name: structs.replace(arm, overlay=None, phases=None) for name, arm in arms.items()}
    for one, other in combinations(arms, 2):
        is_alike = settings[one] == settings[other] and live[one] == live[other]
        if is_alike and (unlike := overlays[one].items() ^ overlays[other].items()):
            raise InputError(
                f"{FILE}: the arms {one} and {other} differ only in "
                f"{_listed({path for path, _ in unlike})}, which would do nothing. {_ADVICE}"
            )
    return [
        f"the arm {name} has {_listed(paths)}, which will do nothing: a trial starts no sub-agent "
        "and loads no plugin"
        for name, paths in inert.items()
        if paths
    ]


def _listed(paths: set[str]) -> str:
    return ", ".join(first_few(sorted(paths), 3))
