"""The one form in which a script sees a conversation, whichever route carried it."""

import json
from collections.abc import Iterable
from dataclasses import replace

from harness.canonical import Json
from harness.conversation import SCHEMA_REQUEST, Message, Seen


def seen(
    provider: str,
    system: str,
    messages: Iterable[Message],
    tools: Iterable[str],
    schema: Json | None,
) -> Seen:
    """Codex trims the system prompt, Claude Code trims or pads the ends of some tool results, and
    both reorder the tools. So every route trims and sorts.
    """
    said = tuple(replace(m, text=m.text.strip()) if m.role == "tool" else m for m in messages)
    wanted = _requested(said) if schema is None else schema
    return Seen(provider, system.strip(), said, tuple(sorted(tools)), wanted)


def _requested(messages: tuple[Message, ...]) -> Json | None:
    """The schema at the end of the latest prompt that has one."""
    for message in reversed(messages):
        _, found, rest = message.text.rpartition(SCHEMA_REQUEST + "\n")
        if found and message.role == "user":
            try:
                schema = json.loads(rest)
            except ValueError:
                continue  # the prompt only quotes the line
            if isinstance(schema, dict):
                return schema
    return None
