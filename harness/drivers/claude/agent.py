"""Claude Code as an agent: the paths that its sandbox is told, its private home, and its stream.

Commands are held by its sandbox, which may read only what is listed. File tools are held by its
permission rules: outside the workspace they need an approval, and nobody is there to give one.
"""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult
from harness.drivers.activity import Activity
from harness.drivers.claude.stream import ClaudeReader
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.lines import as_count, as_list, as_object, as_text, joined_text
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.scrub import scrub
from harness.drivers.workspace import Workspace, system_folders
from harness.record.status import Flag, Status, Usage

SHELL_TOOL = "Bash"
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


def private_home(workspace: Workspace, env: Mapping[str, str], login: Path) -> dict[str, str]:
    """In the user's home it would run their .bashrc unconfined, and send their name from Git."""
    home = workspace.home
    own = {name: value for name, value in env.items() if name != "CLAUDE_CONFIG_DIR"}
    store = str(login)
    if sys.platform == "darwin":  # the keychain's entry is named after this variable, if it is set
        store = env.get("CLAUDE_CONFIG_DIR", "")
        (home / "Library").mkdir()
        (home / "Library/Keychains").symlink_to(Path(env["HOME"], "Library/Keychains"))
    return own | {"HOME": str(home), "CLAUDE_SECURESTORAGE_CONFIG_DIR": store}


def placeholders(workspace: Workspace, private: Iterable[Path]) -> dict[str, str]:
    folder = workspace.folder
    servers = {n: {"command": "/bin/sh", "args": [str(s)]} for n, s in workspace.servers.items()}
    values = {
        "access": [str(path) for path in (*workspace.readable, folder)],
        "denied": [f"Read(/{_literal(path)}/**)" for path in _denied(workspace, private)],
        "allowed": [
            *(f"Skill({name})" for name in workspace.skills),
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
    return sorted(found)


def _literal(path: Path) -> str:
    return re.sub(r"[][*?\\(){}!]", r"\\\g<0>", str(path))


class ClaudeAgentReader(ClaudeReader):
    """An agent's result is its files, so its last message may be empty or come in parts.

    Its allowlist passes `task_*` events, which a plain command may cause. A sub-agent still shows,
    by its call and its messages, and a background task by a second completion.
    """

    def __init__(self, allowlist: Allowlist, expected: Expected) -> None:
        super().__init__(allowlist, expected)
        self.activity = Activity()
        self.turn_id: object = None

    def _check_offer(self, event: Json) -> None:
        offered = map(str, as_list(event.get("tools")))
        self.offered = sorted(scrub(name) for name in offered if not self.expected.grants(name))
        if self.offered:
            self.fault(Status.HARNESS_ERROR, f"on offer but not granted: {', '.join(self.offered)}")
        if event.get("sandbox_enabled") is not True:
            self.fault(Status.HARNESS_ERROR, "the CLI's sandbox is off")
        servers = map(as_object, as_list(event.get("mcp_servers")))
        connected = {
            server.get("name") for server in servers if server.get("status") == "connected"
        }
        for name in sorted(self.expected.servers - connected):
            self.fault(Status.HARNESS_ERROR, f"the MCP server {name} did not connect")

    @property
    def must_end(self) -> bool:
        return super().must_end or Status.HARNESS_ERROR in self.faults

    def _assistant(self, event: Json, message: Json) -> None:
        super()._assistant(event, message)
        if message.get("id") != self.turn_id and not event.get("error"):
            self.turn_id, self.blocks = message.get("id"), []
            self.activity.turns += 1

    def _added_turn(self, event: Json, text: str) -> None:
        """A skill's text, a summary after compaction, or a nudge to go on."""
        if event.get("refusal_retry"):
            super()._added_turn(event, text)
        self.blocks = []

    def retried(self, *, after_text: bool) -> None:
        self.flags.add(Flag.RETRY_NOTICE)

    def _call(self, block: Json) -> None:
        name, id_ = as_text(block.get("name")), as_text(block.get("id"))
        self.activity.called(id_, ToolCall(name, as_object(block.get("input"))))
        if self.expected.grants(name):
            self.tools.append(scrub(name))
            self.unanswered[id_] = block
        else:
            super()._call(block)

    def _call_result(self, block: Json) -> None:
        id_ = as_text(block.get("tool_use_id"))
        result = ToolResult(joined_text(block.get("content")), bool(block.get("is_error")))
        self.activity.answered(id_, result)
        call = self.unanswered.get(id_, {})
        if call.get("name") == "Skill" and not result.is_error:
            self.activity.skills.add(as_text(as_object(call.get("input")).get("skill")).lstrip("/"))
        super()._call_result(block)

    def _tool_notice(self, name: str, *, denied: bool) -> None:
        """A denial is the confinement at work. The model is told, and goes on."""
        if not self.expected.grants(name):
            super()._tool_notice(name, denied=denied)

    def conclude(self, exit_code: int | None) -> dict[str, Any]:
        own = super().conclude(exit_code)
        actions = self.activity.actions.values()
        results = [a.result for a in actions if a.call.name == SHELL_TOOL and a.result]
        broken = [each.text for each in results if self.allowlist.says("no-sandbox", each.text)]
        # With a broken sandbox every command fails, and the CLI still reports a success.
        if broken and all(each.is_error for each in results):
            self.fault(Status.HARNESS_ERROR, f"the sandbox ran no command: {broken[0]}")
        return own | {"activity": self.activity, "usage": _usage(self.ending or {}, own["usage"])}

    def _failure(self, result: Json) -> None:
        if self.out_of_turns and not self.error:
            self.fault(Status.OUT_OF_TURNS, f"not done after {self.expected.max_turns} turns")
        else:
            super()._failure(result)

    def _answer(self, result: Json) -> str | None:
        if result.get("stop_reason") != "end_turn" or result.get("is_error") is not False:
            return super()._answer(result)
        return "".join(self.blocks)


def _usage(result: Json, stated: Usage) -> Usage:
    """The stated counts leave out compaction, which those by model include."""
    models = [as_object(each) for each in as_object(result.get("modelUsage")).values()]
    names = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")
    if not models or any(as_count(model.get(name)) is None for model in models for name in names):
        return stated
    fresh, written, cached, output = (sum(model[name] for model in models) for name in names)
    total = fresh + written + cached
    return replace(stated, input_tokens=total, cached_input_tokens=cached, output_tokens=output)
