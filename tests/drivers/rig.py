"""A driver in a scratch home, with a real CLI behind the loopback service or a shell stand-in."""

import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import pytest

from harness.api.registry import REGISTRY
from harness.conversation import ToolResult, ToolSpec
from harness.drivers.protocol import Request
from harness.errors import RefusedError
from harness.shipped import client_data
from harness.study.providers import Provider

PLAIN = Request("Be brief.")
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"why": {"type": "string"}, "city": {"type": "string"}},
    "required": ["why", "city"],
    "additionalProperties": False,
}
CLIENTS = REGISTRY.clients.values()


def parts(client, *edits, **settings):
    """A provider with the shipped profile, after replacing text in it, and the allowlist."""
    data, provider = client_data(), Provider(client, **settings)
    text = data[f"clients/{client}.toml"].decode()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    data[f"clients/{client}.toml"], listed = text.encode(), REGISTRY.clients[client]
    return provider, listed.profile(provider, data), listed.allowlist(data)


@dataclass
class Rig:
    client: str
    home: Path
    environ: dict

    def driver(self, *edits, **settings):
        driver_type = REGISTRY.clients[self.client].driver_type()
        return driver_type(*parts(self.client, *edits, **settings), self.environ)

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    @property
    def leftovers(self):
        return list(Path(self.environ["TMPDIR"]).iterdir())


@dataclass
class Shelf:
    """A toolbox with one tool."""

    text: str = "On the shelf: one atlas."
    calls: list = field(default_factory=list)
    specs = (
        ToolSpec("look", "Look.", {"type": "object", "properties": {"at": {"type": "string"}}}),
    )

    def call(self, call):
        self.calls.append(call)
        return ToolResult(self.text)


def prepare(driver, request=PLAIN, prompt="Hello."):
    return anyio.run(driver.prepare, request, prompt)


def converse(driver, request=PLAIN, *prompts):
    """The turns, and the reasons that `finish` gave."""

    async def run():
        await driver.prepare(request, prompts[0])
        async with driver.open(request) as session:
            return [await session.send(prompt) for prompt in prompts], await session.finish()

    return anyio.run(run)


def ask(driver, request=PLAIN, prompt="Hello."):
    (turn,), late = converse(driver, request, prompt)
    assert late == ()
    return turn.verdict


def refusal(rig, vendor=None):
    with pytest.raises(RefusedError) as caught:
        prepare(rig.driver())
    assert not (vendor and vendor.requests)
    assert "madeup" not in str(caught.value)
    assert rig.leftovers == []
    return str(caught.value)


def assert_on_subscription(rig, vendor):
    assert ask(rig.driver()).reasons == ()
    assert [request.credential for request in vendor.requests] == ["subscription"]


def details(verdict):
    return " | ".join(reason.detail for reason in verdict.reasons)


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def _lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def claude_stream(text="Paris."):
    message = {"role": "assistant", "model": "m", "content": [{"type": "text", "text": text}]}
    ending = {"is_error": False, "stop_reason": "end_turn", "num_turns": 1, "result": text}
    return _lines(
        {"type": "system", "subtype": "init", "apiKeySource": "none", "tools": [], "model": "m"},
        {"type": "assistant", "message": message},
        {"type": "result", "subtype": "success", **ending},
    )


def codex_stream(thread):
    return _lines(
        {"type": "thread.started", "thread_id": thread},
        {"type": "turn.started"},
        {"type": "item.completed", "item": {"id": "i", "type": "agent_message", "text": "Paris."}},
        {"type": "turn.completed", "usage": {}},
    )


SUBSCRIPTION = {
    "loggedIn": True,
    "authMethod": "claude.ai",
    "apiProvider": "firstParty",
    "subscriptionType": "max",
    "email": "ada@example.invalid",
}
_STAND_IN = """#!/bin/sh
here='{home}'
case "$*" in
    --version) echo {version}; exit ;;
    *'auth status'*) echo >>"$here/checks"; env >"$here/check-env"; cat "$here/login"; exit ;;
    'login status') echo 'Logged in using ChatGPT' >&2; exit ;;
    'features list') exit ;;
    *'debug models') echo '{{"models":[{{"slug":"m","priority":1}}]}}'; exit ;;
esac
echo $$ >>"$here/pids"
{body}
"""


def stand_in(home, body='cat "$here/stream"', client="claude", version="9.0.0"):
    """A shell script that passes the checks, and runs `body` for a call."""
    (home / "tmp").mkdir(exist_ok=True)
    environ = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": os.defpath}
    rig = Rig(client, home, environ)
    script = rig.write("cli", _STAND_IN.format(home=home, body=body, version=version))
    script.chmod(0o755)
    environ[f"HARNESS_{client.upper()}"] = str(script)
    rig.write("login", SUBSCRIPTION)
    rig.write("stream", claude_stream() if client == "claude" else codex_stream("first"))
    return rig
