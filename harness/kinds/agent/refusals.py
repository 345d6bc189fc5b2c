"""The files in a workspace with which a CLI would let the agent out of its sandbox."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Mapping

from harness.kinds.agent.trees import LINK, File, points_out, resolved
from harness.study.providers import ClientFiles

_FOR_CLAUDE = re.compile(r"(^|/)(\.claude/|claude(\.local)?\.md$|agents\.md$|skill\.md$)", re.I)
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---(.*?)\n---", re.DOTALL)
_GRANT = re.compile(
    rb"""(?:^|[{,])[ \t"']*(allowed[-_]?tools|hooks|mcpServers|permissionMode)[ \t"']*:""",
    re.IGNORECASE | re.MULTILINE,
)
_IMPORT = re.compile(rb"(?:^|\s)@((?:~/|/|\.)\S*)")


def refusals(workspace: Mapping[str, File], clients: ClientFiles) -> Iterator[tuple[str, str]]:
    """Yield each such file, with the reason."""
    settings = _at_any_depth(clients.settings)
    folders = _at_any_depth(each.partition("/")[0] for each in clients.settings if "/" in each)
    read = _read_by_claude(workspace)
    for path, (mode, data) in workspace.items():
        if settings.match(path):
            yield path, "a CLI's settings can run commands outside the sandbox, or change the login"
        elif mode == LINK and folders.match(path):
            yield path, "as a link, it could bring in a CLI's settings under another name"
        elif path in read:
            if (front := _FRONT_MATTER.match(data)) and (grant := _GRANT.search(front[1])):
                yield path, f"its `{grant[1].decode()}` would grant more than the sandbox allows"
            for name in (name.decode(errors="replace") for name in _IMPORT.findall(data)):
                if path.lower().endswith(".md") and (name[0] == "~" or points_out(path, name)):
                    yield path, f"it imports @{name}, from outside the workspace"


def _at_any_depth(patterns: Iterable[str]) -> re.Pattern[str]:
    """Match in any letter case, as some disks do."""
    return re.compile(f"(?:.*/)?(?:{'|'.join(map(fnmatch.translate, patterns))})", re.IGNORECASE)


def _read_by_claude(workspace: Mapping[str, File]) -> set[str]:
    """Instruction files and skills, and whatever the links among them lead to."""
    found = {path for path in workspace if _FOR_CLAUDE.search(path)}
    waiting = list(found)
    while waiting:
        mode, data = workspace[link := waiting.pop()]
        if mode == LINK:
            target = resolved(link, data.decode(errors="replace"))
            inside = "" if target == "." else f"{target}/"
            more = {path for path in workspace if f"{path}/".startswith(inside)} - found
            found |= more
            waiting += more
    return found
