"""What the study allows in one turn."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Expected:
    formatter: bool = False
    """Claude's StructuredOutput is permitted and required. Codex has no formatter."""
    formatter_tries: int = 2
    granted: frozenset[str] = frozenset()
    """The study's tools, by their own names."""
    declared: frozenset[str] = frozenset()
    """Tools that the CLI always offers. They may not be called."""
    now: datetime | None = None
    """The local time, with its zone: Codex gives the time of a reset without one."""
    server: str = "study"

    def wire_name(self, tool: str) -> str:
        return f"mcp__{self.server}__{tool}"

    def study_tool(self, wire_name: str) -> str | None:
        """The granted tool that a CLI calls by this name, if there is one."""
        return next((tool for tool in self.granted if self.wire_name(tool) == wire_name), None)
