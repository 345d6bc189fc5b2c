"""Claude Code as an agent: the paths that its sandbox is told, and its private home.

Commands are held by its sandbox, which may read only what is listed. File tools are held by its
permission rules: outside the workspace they need an approval, and nobody is there to give one.
"""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.drivers import macos
from harness.drivers.workspace import Workspace, system_folders

SHELL_TOOL = "Bash"
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


def private_home(workspace: Workspace, env: Mapping[str, str], login: Path) -> dict[str, str]:
    """In the user's home it would run their .bashrc unconfined, and send their name from Git."""
    own = {name: value for name, value in env.items() if name != "CLAUDE_CONFIG_DIR"}
    own |= {"HOME": str(workspace.home), "CLAUDE_SECURESTORAGE_CONFIG_DIR": str(login)}
    if macos.IS_HOST:
        own |= _on_macos(workspace, env, login)
    return own


def _on_macos(workspace: Workspace, env: Mapping[str, str], login: Path) -> dict[str, str]:
    """Lead the CLI to the user's keychain item, and to the lock under which it is refreshed.

    The item is named after the login's folder, unless that variable is empty. The CLI then takes
    its lock in `~/.claude`, so in the private home that must be the user's own. With a lock for
    each attempt, two could spend one refresh token, and the loser would log the user out.
    """
    home = workspace.home
    (home / "Library").mkdir()
    (home / "Library/Keychains").symlink_to(Path(env["HOME"], "Library/Keychains"))
    # Here it ignores TMPDIR, and would share a folder in /tmp with the user's own sessions.
    own = {"CLAUDE_CODE_TMPDIR": str(workspace.temporary)}
    if "CLAUDE_CONFIG_DIR" not in env:
        login.mkdir(mode=0o700, exist_ok=True)
        (home / ".claude").symlink_to(login)
        (settings := home / "settings").mkdir()
        own |= {"CLAUDE_SECURESTORAGE_CONFIG_DIR": "", "CLAUDE_CONFIG_DIR": str(settings)}
    return own


def placeholders(workspace: Workspace, private: Iterable[Path]) -> dict[str, str]:
    folder = workspace.folder
    servers = {n: {"command": "/bin/sh", "args": [str(s)]} for n, s in workspace.servers.items()}
    skills = {name for skill in workspace.skills for name in (skill.name, skill.title)}
    readable = [*workspace.readable, folder, workspace.commands_home]
    if macos.IS_HOST:  # where a right to write gives none to read
        readable.append(workspace.temporary)
    values = {
        "access": list(map(str, readable)),
        "unreadable": ["/", *map(str, workspace.withheld)],
        "writable": [str(workspace.commands_home)],
        "denied": [f"Read(/{_literal(path)}/**)" for path in _denied(workspace, private)],
        "allowed": [
            *(f"Skill({name})" for name in sorted(skills)),
            *(f"mcp__{name}" for name in workspace.servers),
        ],
        "parent_instructions": [
            f"{_literal(parent).rstrip('/')}/{name}"
            for parent in folder.parents
            for name in _INSTRUCTIONS
        ],
        "servers": servers,
    }
    return {name: json.dumps(value) for name, value in values.items()}


def _denied(workspace: Workspace, private: Iterable[Path]) -> list[Path]:
    """Only a deny rule stops a CLAUDE.md in a sub-folder from being a link to a file outside.

    The model is shown these, so each is the highest folder that does not hold the workspace.
    """
    needed = [workspace.scratch, Path("/dev"), *(path.resolve() for path in system_folders())]
    tops = (path for path in Path("/").iterdir() if not path.is_symlink() and path.is_dir())
    found = set()
    for path in (*tops, *(each.resolve() for each in (*workspace.hidden, *private))):
        apart = [p for p in (path, *path.parents) if not any(n.is_relative_to(p) for n in needed)]
        found.update(apart[-1:])
    return sorted({*found, *workspace.withheld})


def _literal(path: Path) -> str:
    return re.sub(r"[][*?\\(){}!]", r"\\\g<0>", str(path))
