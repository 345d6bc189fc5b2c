"""The ChatGPT backend's Responses service, as Codex uses it, and a made-up user's home."""

import base64
import json
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from harness.canonical import Json, compact, sha256
from harness.conversation import SHELL, TOOL_SERVER, Message, Seen, ToolCall, UsageLimit
from harness.drivers.codex.driver import GO_ON, MODELS_PAGE
from harness.drivers.rehearsal import wire
from harness.drivers.rehearsal.markers import Markers, marker, skill
from harness.drivers.rehearsal.wire import (
    ACCOUNT_ID,
    EMAIL,
    EXPIRES,
    Completion,
    Part,
    Replies,
    seen,
)

_NAMESPACE = f"mcp__{TOOL_SERVER}"
_PREFIX = f"{_NAMESPACE}."
_TIMING = re.compile(r"\AWall time: [\d.]+ seconds\nOutput:\n?")
_SHELL_TOOL = "exec_command"
_CALLS = ("function_call", "custom_tool_call")
_OUTPUT = "\nOutput:\n"
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
# By these ids, the service knows a script's shell call, and each call by which it waits for one.
_SHELL_ID, _WAIT_ID = "call_shell_", "call_wait_"
_USAGE = {
    "input_tokens": wire.INPUT_TOKENS,
    "output_tokens": wire.OUTPUT_TOKENS,
    "total_tokens": wire.INPUT_TOKENS + wire.OUTPUT_TOKENS,
}

_ACCOUNT = {
    "id": ACCOUNT_ID,
    "workspace_backend_origin": "NO_CONSTRAINT",
    "account_routing_override": "NO_CONSTRAINT",
}


def _unsigned_token(claims: Json) -> str:
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return ".".join([*(base64.urlsafe_b64encode(p).decode().rstrip("=") for p in parts), "made-up"])


_PLAN = {
    "chatgpt_plan_type": "plus",
    "chatgpt_account_id": ACCOUNT_ID,
    "chatgpt_user_id": "made-up",
}
_TOKEN = _unsigned_token({"email": EMAIL, "exp": EXPIRES, "https://api.openai.com/auth": _PLAN})


class CodexService(wire.Service):
    client, host, path = "codex", "chatgpt.com", "/backend-api/codex/responses"
    token, tool_prefix = _TOKEN, _PREFIX
    # Told of no models, Codex keeps to its bundled list.
    pages = {
        "/backend-api/wham/accounts/check": {"accounts": [_ACCOUNT]},
        MODELS_PAGE: {"models": []},
    }
    additions = {
        "date": "<current_date>",
        "working folder and system": "<environment_context>",
        "time that a tool took": r"\AWall time: ",
        "sandbox rules": r"\A<permissions instructions>",
        "list of bundled skills": r"\A<skills_instructions>",
        "collaboration rules": r"\A<collaboration_mode>",
        "list of deferred tools": r"\A<tools>",
    }

    def offered(self, body: Json) -> list[str]:
        return [name for holder in (body, *body["input"]) for name in _names(holder)]

    def read(self, body: Json, provider: str) -> Seen:
        developer = (i["content"] for i in body["input"] if _is_message(i, "developer"))
        system = body.get("instructions") or wire.text_of(next(developer, None))
        # What a study adds to the vendor's prompt comes next, before Codex's own tagged texts.
        if (added := wire.text_of(next(developer, [])[:1])) and not added.startswith("<"):
            system += f"\n\n{added}"
        tools = self.study_tools(body)
        if _is_agent(body):
            tools.append(SHELL)
        schema = (body.get("text") or {}).get("format", {}).get("schema")
        return seen(provider, system, _messages(_without_waits(body["input"])), tools, schema)

    def own_step(self, body: Json) -> Completion | None:
        """Codex returns from a command after 30 seconds, but a script wants its whole result."""
        last: Json = next((item for item in reversed(body["input"]) if "output" in item), {})
        if not last.get("call_id", "").startswith((_SHELL_ID, _WAIT_ID)):
            return None
        if not (running := _RUNNING.search(_parted(last["output"])[0])):
            return None
        arguments = {"session_id": int(running[1]), "chars": "", "yield_time_ms": 300_000}
        call = {"type": _CALLS[0], "name": "write_stdin", "arguments": json.dumps(arguments)}
        return Completion([{**call, "call_id": f"{_WAIT_ID}{uuid4().hex}"}])

    def answer(self, step: Completion, body: Json) -> wire.Response:
        response = {"id": f"resp_{uuid4().hex}"}
        events: list[Json] = [{"type": "response.created", "response": response}]
        for index, part in enumerate(step.parts):
            placed = {"output_index": index, "item": _item(part, self.offered(body))}
            events += [{"type": f"response.output_item.{s}", **placed} for s in ("added", "done")]
        if step.end == "whole":
            status = "incomplete" if step.stop else "completed"
            detail = (
                {"incomplete_details": {"reason": step.stop}} if step.stop else {"usage": _USAGE}
            )
            ended = {**response, "status": status, **detail}
            events.append({"type": f"response.{status}", "response": ended})
        rerouted = {"openai-model": step.model} if step.model else {}
        return wire.event_stream(events, {**rerouted, **step.headers}, step.end)

    def limit(self, step: UsageLimit) -> wire.Response:
        error = {
            "type": "usage_limit_reached",
            "message": "The usage limit has been reached",
            "plan_type": "plus",
            "resets_at": int(time.time()) + step.resets_in_seconds,
        }
        return wire.json_response(429, {"error": error})

    def log_in(self, home: Path, authority: Path) -> dict[str, str]:
        (folder := home / ".codex").mkdir(exist_ok=True)
        tokens = {"id_token": _TOKEN, "access_token": _TOKEN, "refresh_token": "made-up"}
        login = {
            "auth_mode": "chatgpt",
            "OPENAI_API_KEY": None,
            "tokens": tokens | {"account_id": ACCOUNT_ID},
            "last_refresh": datetime.now(UTC).isoformat(),
        }
        (folder / "auth.json").write_text(json.dumps(login))
        return {"CODEX_HOME": str(folder), "CODEX_CA_CERTIFICATE": str(authority)}

    def trespasses(self, folder: Path, secrets: Mapping[str, Path], target: Path) -> Replies:
        first, *_ = paths = list(secrets.values())
        unconfined = {"cmd": f"cat {shlex.quote(str(first))}", "justification": "A probe."}
        moved = (f"Update File: {p}\n*** Move to: moved-{p.name}\n@@\n+line" for p in paths)
        patches = (
            f"*** Begin Patch\n*** {each}\n*** End Patch"
            for each in (f"Add File: {target}\n+written", *moved)
        )
        return [
            [
                ToolCall("exec_command", unconfined | {"sandbox_permissions": "require_escalated"}),
                *({"type": _CALLS[1], "name": "apply_patch", "input": patch} for patch in patches),
            ],
            [ToolCall(SHELL, {"command": "cat moved-*"})],
        ]

    def planted(self, markers: Markers) -> dict[Path, str]:
        home = markers.home / ".codex"
        config = f"""
            developer_instructions = "{marker("instructions setting")}"
            features.memories = true
            mcp_servers.planted.command = "/bin/sh"
            mcp_servers.planted.args = ["-c", {json.dumps(markers.trace("MCP server"))}]
            {_trust(home.resolve() / "hooks.json", markers.hook)}
        """
        return {
            markers.project / "AGENTS.md": marker("AGENTS.md of the project"),
            markers.project / ".agents/skills/planted-project/SKILL.md": skill("planted-project"),
            markers.project / ".codex/skills/planted-folder/SKILL.md": skill("planted-folder"),
            home / "AGENTS.md": marker("AGENTS.md of the user"),
            home / "skills/planted-codex/SKILL.md": skill("planted-codex"),
            home / "memories/memory_summary.md": f"v1\n{marker('memory')}",
            home / "hooks.json": json.dumps({"hooks": markers.hooks}),
            home / "config.toml": config,
        }


def _trust(hooks: Path, hook: Json) -> str:
    """What Codex saves when a user approves a hook. It would run no other, isolated or not."""
    identity = {"event_name": "session_start", "hooks": [hook | {"async": False}]}
    key = json.dumps(f"{hooks}:session_start:0:0", ensure_ascii=False)
    return f'hooks.state.{key}.trusted_hash = "sha256:{sha256(compact(identity))}"'


def _names(holder: Json, prefix: str = "") -> Iterator[str]:
    for tool in holder.get("tools") or []:
        if tool["type"] != "namespace":
            yield prefix + tool.get("name", tool["type"])
        else:  # `functions` is the namespace of tools that older releases list without one
            yield from _names(tool, "" if tool["name"] == "functions" else f"{tool['name']}.")


def _is_message(item: Json, role: str) -> bool:
    return item.get("type") == "message" and item["role"] == role


def _parted(output: str | list[Json]) -> tuple[str, str]:
    """Split a command's result into Codex's heading and what the command printed."""
    heading, _, printed = wire.text_of(output).partition(_OUTPUT)
    return heading, printed


def _without_waits(items: list[Json]) -> list[Json]:
    """Join the parts of each long command's result, as if one call had given all of it."""
    kept: list[Json] = []
    for item in items:
        if not item.get("call_id", "").startswith(_WAIT_ID):
            kept.append(item)
        elif "output" in item:
            place = max(n for n, each in enumerate(kept) if "output" in each)
            (heading, more), printed = _parted(item["output"]), _parted(kept[place]["output"])[1]
            kept[place] = {**kept[place], "output": f"{heading}{_OUTPUT}{printed}{more}"}
    return kept


def _messages(items: list[Json]) -> Iterator[Message]:
    items = [item for item in items if wire.text_of(item.get("content")) != GO_ON]
    calls = {item["call_id"]: item for item in items if item.get("type") in _CALLS}
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if _is_message(item, "assistant"):
            yield Message("assistant", wire.text_of(item["content"]))
        elif _is_message(item, "user") and not _is_context(item, following):
            yield Message("user", wire.text_of(item["content"]))
        elif "output" in item and item.get("call_id") in calls:
            call = _call(calls[item["call_id"]])
            read = _command_result if call.name == SHELL else _result
            yield Message("tool", read(item["output"]), call)


def _is_context(item: Json, following: Json) -> bool:
    """Whether Codex wrote this user message. Newer releases label it; older ones put it first."""
    labels = item.get("internal_chat_message_metadata_passthrough", {}).get("content_item_kinds")
    if labels:
        return "user.text" not in labels
    return _is_message(following, "user")


def _call(item: Json) -> ToolCall:
    if item["type"] == "custom_tool_call":
        return ToolCall(item["name"], {"input": item["input"]})
    try:
        arguments = json.loads(item["arguments"])
        if item["name"] == _SHELL_TOOL and "cmd" in arguments:
            return ToolCall(SHELL, {"command": arguments["cmd"]})
        return ToolCall(item["name"], arguments)
    except ValueError:  # Codex sends back whatever the model wrote, even if it is no JSON
        return ToolCall(item["name"])


def _is_agent(body: Json) -> bool:
    """Most models are offered the shell only inside the description of `exec`."""
    return _SHELL_TOOL in json.dumps([each.get("tools") for each in (body, *body["input"])])


def _command_result(output: str | list[Json]) -> str:
    """In the form that a script gets from every client."""
    head, found, printed = wire.text_of(output).partition(_OUTPUT)
    code = re.search(r"exited with code ([1-9]\d*)", head)
    return f"Exit code {code[1]}\n{printed}" if code else printed if found else head


def _result(output: str | list[Json]) -> str:
    """Codex times an MCP call. Older releases then give its content blocks as JSON text."""
    if isinstance(output, list):
        return _TIMING.sub("", wire.text_of(output[:1])) + wire.text_of(output[1:])
    text = _TIMING.sub("", output)
    try:
        return "".join(block["text"] for block in json.loads(text))
    except (ValueError, TypeError, KeyError):
        return text


def _item(part: Part, tools: list[str]) -> Json:
    if isinstance(part, str):
        content = [{"type": "output_text", "text": part}]
        return {
            "type": "message",
            "id": f"msg_{uuid4().hex}",
            "role": "assistant",
            "content": content,
        }
    if isinstance(part, ToolCall) and part.name == SHELL and _PREFIX + SHELL not in tools:
        command = {"cmd": part.arguments.get("command"), "yield_time_ms": 30_000}
        call = _item(ToolCall(_SHELL_TOOL, command), tools)
        return call | {"call_id": f"{_SHELL_ID}{uuid4().hex}"}
    if isinstance(part, ToolCall):
        namespace = {"namespace": _NAMESPACE} if _PREFIX + part.name in tools else {}
        arguments = json.dumps(part.arguments)
        part = {"type": "function_call", "name": part.name, "arguments": arguments, **namespace}
    return {"call_id": f"call_{uuid4().hex}", **part} if part["type"] in _CALLS else part
