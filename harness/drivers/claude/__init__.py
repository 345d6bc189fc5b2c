"""Claude Code. One process serves a whole conversation, in the user's own home.

Flags keep the user's settings out, and its event stream shows every tool call.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.canonical import Json
from harness.drivers.claude.schema import faults
from harness.drivers.client import CliClient
from harness.study.providers import ClientFiles
from harness.study.schema import Faults

if TYPE_CHECKING:
    from harness.drivers.rehearsal.wire import Service
    from harness.drivers.streams.synthetic import Control
    from harness.drivers.subscription import CliDriver


class ClaudeClient(CliClient):
    name = "claude"
    own_files = ClientFiles(
        instructions=(
            *("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md"),
            "AGENTS.md",  # if there is no CLAUDE.md
        ),
        skills=(".claude/skills",),
        settings=(".claude/settings*.json", ".mcp.json"),
        logins=(".claude",),
        login_variables=("CLAUDE_CONFIG_DIR",),
        litter=(
            *(".bash_profile", ".bashrc", ".claude", ".gitconfig", ".gitmodules", ".idea"),
            *(".mcp.json", ".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
        ),
    )

    def schema_faults(self, schema: Json) -> Faults:
        return faults(schema)

    def driver_type(self) -> "type[CliDriver]":
        from harness.drivers.claude.driver import ClaudeDriver

        return ClaudeDriver

    def service(self) -> "Service":
        from harness.drivers.claude.service import ClaudeService

        return ClaudeService()

    def controls(self) -> "Iterator[Control]":
        from harness.drivers.claude.synthetic import controls

        return controls()
