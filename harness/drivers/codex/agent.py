"""Codex as an agent: the paths that its sandbox is told, and the tool log in its session file.

One permission profile holds its commands and its file tools. Its stream leaves out a command that
fails with words like a denial, so the log and the count of turns come from the session file.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.canonical import Json
from harness.conversation import ToolCall, ToolResult
from harness.drivers.activity import Activity
from harness.drivers.codex.stream import CodexReader, Rollout, usage_of
from harness.drivers.streams.allowlist import Allowlist
from harness.drivers.streams.lines import as_count, as_object, as_text, joined_text
from harness.drivers.streams.reader import Expected
from harness.drivers.streams.scrub import scrub
from harness.drivers.workspace import Workspace
from harness.record.status import Flag, Status

_HELPERS = ("codex-path", "codex-resources")
_LOADED_SKILL = re.compile(r"<skill>\s*<name>.*?</name>\s*<path>.*?([^/]+)/SKILL\.md</path>")
_FAILED = re.compile(r"Script failed|(.*\n){0,3}(Process exited with code|Exit code:) [1-9]")


def toml_text(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False).replace("\x7f", "\\u007f")


def placeholders(workspace: Workspace, program: Path) -> dict[str, str]:
    """Codex starts its own `program` inside the sandbox, and may lie anywhere, even in a home."""
    helpers = (program.parent.parent / name for name in _HELPERS)
    readable = (":minimal", program, *filter(Path.is_dir, helpers), *workspace.toolchains.values())
    access = dict.fromkeys(readable, "read")
    access |= dict.fromkeys((workspace.folder, workspace.temporary), "write")
    servers = (
        f'{name}={{command="/bin/sh",args=[{toml_text(script)}],required=true,'
        'startup_timeout_sec=60,default_tools_approval_mode="approve"}'
        for name, script in workspace.servers.items()
    )
    rights = (f'{toml_text(path)}="{right}"' for path, right in access.items())
    return {"access": f"{{{','.join(rights)}}}", "servers": f"{{{','.join(servers)}}}"}


@dataclass
class AgentRollout(Rollout):
    activity: Activity = field(default_factory=Activity)
    total: Json = field(default_factory=dict)
    """The tokens so far, which the stream gives only if the agent finishes."""
    by_response: Counter[str] = field(default_factory=Counter)
    """The same, summed from the records that newer releases write. These include compaction."""
    out_of_turns: bool = False
    _replying: bool = False
    _unanswered: set[str] = field(default_factory=set)

    def _replied(self) -> None:
        """Codex records all of a reply before the first result of its calls."""
        self.activity.turns += not self._replying
        self._replying = True

    def _call(self, payload: Json, category: str, *, may_be_granted: bool) -> None:
        space = as_text(payload.get("namespace")).rstrip("_").removeprefix("functions")
        name = "__".join(filter(None, (space, as_text(payload.get("name")))))
        name = name or category.rpartition("/")[2].removesuffix("_call")
        self._replied()
        self._unanswered.add(id_ := as_text(payload.get("call_id")))
        self.activity.called(id_, ToolCall(name, _arguments(payload)))
        if may_be_granted and self.expected.grants(name):
            self.tools.append(scrub(name))
        else:
            super()._call(payload, category, may_be_granted=False)

    def _read(self, kind: str, payload: Json) -> None:
        super()._read(kind, payload)
        match kind:
            case "message" if payload.get("role") == "assistant":
                self._replied()
            case "message":
                self.activity.skills.update(
                    _LOADED_SKILL.findall(joined_text(payload.get("content")))
                )
            case "call-result":
                id_, text = as_text(payload.get("call_id")), joined_text(payload.get("output"))
                self.activity.answered(id_, ToolResult(text, bool(_FAILED.match(text))))
                self._unanswered.discard(id_)
                self._replying = False
                spent = self.activity.turns >= self.expected.max_turns
                self.out_of_turns |= spent and not self._unanswered
            case "metadata" if "response_id" in payload:
                counts = as_object(payload.get("usage")).items()
                self.by_response.update({k: v for k, v in counts if as_count(v) is not None})
            case "plan":
                told = as_object(payload.get("info")).get("total_token_usage")
                self.total = as_object(told) or self.total


def _arguments(payload: Json) -> Json:
    given = payload.get("arguments", payload.get("input"))
    if "arguments" in payload and isinstance(given, str):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            return {"input": given}
    return given if isinstance(given, dict) else {"input": given}


class CodexAgentReader(CodexReader):
    """Codex has no limit on turns, so the harness ends it after the last one that is allowed."""

    rollout: AgentRollout

    def __init__(self, allowlist: Allowlist, expected: Expected) -> None:
        super().__init__(allowlist, expected)
        self.rollout = AgentRollout(allowlist, expected)

    @property
    def must_end(self) -> bool:
        return super().must_end or self.rollout.out_of_turns

    def retried(self, *, after_text: bool) -> None:
        self.flags.add(Flag.RETRY_NOTICE)

    def _call(self, item: Json, stage: str, *, may_be_granted: bool) -> None:
        """Only a declared MCP server runs, and the session file has each call to it."""
        if not may_be_granted:
            super()._call(item, stage, may_be_granted=False)

    def _no_answer(self) -> None:
        """An agent's result is its files, so its last message may be empty."""

    def conclude(self, exit_code: int | None) -> dict[str, Any]:
        own, rollout = super().conclude(exit_code), self.rollout
        if rollout.out_of_turns:
            self.fault(Status.OUT_OF_TURNS, f"not done after {self.expected.max_turns} turns")
        elif self.ending and not self.failed and not rollout.whole:
            self.fault(
                Status.INCOMPLETE_STREAM, "the session file, with the tool log, is not whole"
            )
        usage = usage_of(dict(rollout.by_response) or rollout.total)
        return own | {"activity": rollout.activity, "usage": usage}
