"""Codex as an agent: the paths that its sandbox is told.

One permission profile holds its commands and its file tools.
"""

import json
from pathlib import Path

from harness.drivers import macos
from harness.drivers.workspace import Workspace

_HELPERS = ("codex-path", "codex-resources")


def toml_text(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False).replace("\x7f", "\\u007f")


def placeholders(workspace: Workspace, program: Path) -> dict[str, str]:
    """Codex starts its own `program` inside the sandbox, and may lie anywhere, even in a home."""
    helpers = (program.parent.parent / name for name in _HELPERS)
    readable = (":minimal", program, *filter(Path.is_dir, helpers), *workspace.toolchains.values())
    access = dict.fromkeys(readable, "read")
    if macos.IS_HOST:  # where ":minimal" lacks the developer tools, and opens /tmp for writing
        access |= dict.fromkeys(workspace.readable, "read")
        access.pop(macos.ROOT / "dev", None)  # Codex's own rules for it allow some writing
        access |= dict.fromkeys(macos.shared_temporary_folders(), "deny")
    access |= dict.fromkeys(workspace.withheld, "deny")
    access[workspace.startup] = "read"
    access |= dict.fromkeys(
        (workspace.folder, workspace.temporary, workspace.commands_home), "write"
    )
    servers = (
        f'{name}={{command="/bin/sh",args=[{toml_text(script)}],required=true,'
        'startup_timeout_sec=60,default_tools_approval_mode="approve"}'
        for name, script in workspace.servers.items()
    )
    rights = (f'{toml_text(path)}="{right}"' for path, right in access.items())
    return {"access": f"{{{','.join(rights)}}}", "servers": f"{{{','.join(servers)}}}"}
