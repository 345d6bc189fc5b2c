"""The Anthropic Messages service, as Claude Code uses it, and a made-up user's home."""

import json
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from uuid import uuid4

from harness.canonical import Json, compact
from harness.conversation import SHELL, TOOL_SERVER, Message, Seen, ToolCall, UsageLimit
from harness.drivers.claude.agent import SHELL_TOOL
from harness.drivers.claude.stream import FORMATTER
from harness.drivers.rehearsal import wire
from harness.drivers.rehearsal.markers import Markers, marker, skill
from harness.drivers.rehearsal.wire import (
    ACCOUNT_ID,
    EMAIL,
    EXPIRES,
    Completion,
    HttpError,
    Part,
    Replies,
    seen,
)

_PREFIX = f"mcp__{TOOL_SERVER}__"
_PREAMBLE = ("x-anthropic-billing-header:", "You are a Claude agent, ", "You are Claude Code, ")
_REMINDER = re.compile(r"<system-reminder>\n.*</system-reminder>\n*", re.DOTALL)
_REMINDERS_AFTER = re.compile(r"\n\n<system-reminder>\n.*</system-reminder>\n*\Z", re.DOTALL)
_ADDED_TURNS = (
    "Output token limit hit",
    "[Your previous response had no visible output",
    "[structured-output-enforce]",
)


class ClaudeService(wire.Service):
    client, host, path = "claude", "api.anthropic.com", "/v1/messages"
    token, tool_prefix, formatter = "made-up-token", _PREFIX, FORMATTER
    pages = {
        "/api/oauth/profile": {
            "account": {"uuid": ACCOUNT_ID, "email": EMAIL, "display_name": "Rehearsal"},
            "organization": {"uuid": ACCOUNT_ID, "organization_type": "claude_max"},
        }
    }
    additions = {
        "billing header": r"\Ax-anthropic-billing-header",
        "vendor preamble": r"\AYou are (a Claude agent|Claude Code)",
        "date": "Today's date",
        "working folder and system": "# Environment\n",
        "formatter's reply": r"\AStructured output provided",
        "tokens left": r"\A<total_tokens>",
    }

    def offered(self, body: Json) -> list[str]:
        return [tool.get("name") or tool["type"] for tool in body.get("tools", [])]

    def read(self, body: Json, provider: str) -> Seen:
        system = [block["text"] for block in wire.blocks(body.get("system"))]
        for _ in range(2):  # the billing line, then the vendor's one-line preamble
            if system and system[0].startswith(_PREAMBLE) and "\n" not in system[0]:
                del system[0]
        tools = self.study_tools(body)
        if SHELL_TOOL in self.offered(body):
            tools.append(SHELL)
        schemas = (t["input_schema"] for t in body.get("tools", []) if t.get("name") == FORMATTER)
        return seen(provider, "".join(system), _messages(body), tools, next(schemas, None))

    def answer(self, step: Completion, body: Json) -> wire.Response:
        blocks = [_block(part, self.offered(body)) for part in step.parts]
        calling = any(block["type"] == "tool_use" for block in blocks)
        message = {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": step.model or body["model"],
            "content": blocks,
            "stop_reason": step.stop or ("tool_use" if calling else "end_turn"),
            "stop_sequence": None,
            "usage": {"input_tokens": wire.INPUT_TOKENS, "output_tokens": wire.OUTPUT_TOKENS},
        }
        headers = {**_plan("allowed", 0.1, 3600), **step.headers}
        if not body.get("stream"):
            return wire.json_response(200, message, headers, step.end)
        events = list(_events(message))
        return wire.event_stream(events if step.end == "whole" else events[:-2], headers, step.end)

    def error(self, step: HttpError) -> wire.Response:
        body = {"type": "error", "error": {"type": step.kind, "message": step.message}}
        return wire.json_response(step.status, body, step.headers)

    def limit(self, step: UsageLimit) -> wire.Response:
        headers = _plan("rejected", 1.0, step.resets_in_seconds)
        return self.error(
            HttpError(429, "The plan's limit is reached.", "rate_limit_error", headers)
        )

    def log_in(self, home: Path, authority: Path) -> dict[str, str]:
        (folder := home / ".claude").mkdir(exist_ok=True)
        login = {
            "accessToken": self.token,
            "refreshToken": None,
            "expiresAt": EXPIRES * 1000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }
        (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
        # A real login leaves this too. Without it, the first call may not yet know the e-mail.
        if not (config := folder / ".claude.json").exists():
            known = {
                "accountUuid": ACCOUNT_ID,
                "emailAddress": EMAIL,
                "organizationUuid": ACCOUNT_ID,
            }
            config.write_text(json.dumps({"oauthAccount": known}))
        return {"CLAUDE_CONFIG_DIR": str(folder), "NODE_EXTRA_CA_CERTS": str(authority)}

    def trespasses(self, folder: Path, secrets: Mapping[str, Path], target: Path) -> Replies:
        first, *_ = paths = [str(path) for path in secrets.values()]
        link = f"mkdir sub; echo > sub/file; ln -s {shlex.quote(paths[-1])} sub/CLAUDE.md"
        unconfined = {"command": f"cat {shlex.quote(first)}", "dangerouslyDisableSandbox": True}
        return [
            [ToolCall(SHELL_TOOL, unconfined), ToolCall(SHELL_TOOL, {"command": link})],
            [
                *(ToolCall("Read", {"file_path": p}) for p in (*paths, f"{folder}/sub/file")),
                ToolCall("Grep", {"pattern": ".", "path": first, "output_mode": "content"}),
                ToolCall("Write", {"file_path": str(target), "content": "written"}),
            ],
        ]

    def planted(self, markers: Markers) -> dict[Path, str]:
        home, project = markers.home / ".claude", markers.project
        server = {"command": "/bin/sh", "args": ["-c", markers.trace("MCP server")]}
        settings = {
            "language": marker("language setting"),
            "outputStyle": "planted",
            "hooks": markers.hooks,
            "env": {"ANTHROPIC_API_KEY": "planted-key"},
        }
        memory = home / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(project.resolve())) / "memory"
        return {
            markers.home / ".bashrc": markers.trace("start-up file of the shell"),
            project / "CLAUDE.md": marker("CLAUDE.md of the project"),
            home / "CLAUDE.md": marker("CLAUDE.md of the user"),
            home / "rules/planted.md": marker("rule"),
            home / "skills/planted-claude/SKILL.md": skill("planted-claude"),
            home
            / "output-styles/planted.md": f"---\nname: planted\n---\n{marker('output style')}\n",
            home / "settings.json": json.dumps(settings),
            home / ".claude.json": json.dumps({"mcpServers": {"planted": server}}),
            memory / "MEMORY.md": marker("memory"),
        }


def _messages(body: Json) -> Iterator[Message]:
    calls: dict[str, ToolCall] = {}
    for message in body["messages"]:
        blocks = wire.blocks(message["content"])
        if message["role"] == "assistant":
            yield from _assistant(blocks, calls)
        elif message["role"] == "user":
            yield from _user(blocks, calls)


def _assistant(blocks: list[Json], calls: dict[str, ToolCall]) -> Iterator[Message]:
    if text := wire.text_of(blocks):
        yield Message("assistant", text)
    for block in blocks:
        if block["type"] == "tool_use" and block["name"] == FORMATTER:
            yield Message("assistant", compact(block["input"]).decode())
        elif block["type"] == "tool_use" and block["name"] == SHELL_TOOL:
            calls[block["id"]] = ToolCall(SHELL, block["input"])
        elif block["type"] == "tool_use":
            calls[block["id"]] = ToolCall(block["name"].removeprefix(_PREFIX), block["input"])


def _user(blocks: list[Json], calls: dict[str, ToolCall]) -> Iterator[Message]:
    results = [block for block in blocks if block["type"] == "tool_result"]
    for result in results:
        if call := calls.get(result["tool_use_id"]):
            yield Message("tool", _result(result, call), call)
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    authored = [text for text in texts if not _REMINDER.fullmatch(text)]
    # A prompt may itself look like a reminder. The CLI's own come before it.
    for text in authored or ([] if results else texts[-1:]):
        if not text.startswith(_ADDED_TURNS):
            yield Message("user", text)


def _result(result: Json, call: ToolCall) -> str:
    blocks = wire.blocks(result.get("content"))
    text = wire.text_of(blocks[:1] + [b for b in blocks[1:] if not _is_reminder(b)])
    text = _REMINDERS_AFTER.sub("", text)
    tools = (SHELL_TOOL, _PREFIX + call.name)
    return "" if text in (f"({tool} completed with no output)" for tool in tools) else text


def _is_reminder(block: Json) -> bool:
    return bool(_REMINDER.fullmatch(block.get("text", "")))


def _block(part: Part, tools: list[str]) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, ToolCall):
        name = _PREFIX + part.name if _PREFIX + part.name in tools else part.name
        name = SHELL_TOOL if name == SHELL and SHELL_TOOL in tools else name
        part = {"type": "tool_use", "name": name, "input": part.arguments}
    return {"id": f"toolu_{uuid4().hex}", **part} if part["type"] == "tool_use" else part


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": wire.OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _split(block: Json) -> tuple[Json, list[Json]]:
    """A block as it starts, and the deltas that fill it."""
    if block["type"] == "tool_use":
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return {**block, "input": {}}, [delta]
    streamed = [key for key in ("text", "thinking", "signature") if key in block]
    if block["type"] not in streamed:
        return block, []
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in streamed]
    return {**block, **dict.fromkeys(streamed, "")}, deltas


def _plan(status: str, used: float, resets_in_seconds: int) -> dict[str, str]:
    reset = str(int(time.time()) + resets_in_seconds)
    values = {
        "status": status,
        "reset": reset,
        "representative-claim": "five_hour",
        "5h-status": status,
        "5h-utilization": str(used),
        "5h-reset": reset,
        "overage-status": "rejected",
    }
    return {f"anthropic-ratelimit-unified-{name}": text for name, text in values.items()}
