"""What a script replies. Each rehearsal's worker loads this, so it imports no driver."""

import json
from dataclasses import replace
from functools import partial

from harness.canonical import compact
from harness.conversation import SHELL, Reply, Seen, ToolCall, UsageLimit
from harness.drivers.rehearsal.instance import minimal
from harness.study.code import Hooks

_AN_HOUR_MS = 3_600_000


def default_script(seen: Seen) -> Reply:
    """For a study that brings no script."""
    if seen.schema is None:
        return "This is a scripted reply from a rehearsal, not a model's answer."
    value = minimal(seen.schema)
    return value if isinstance(value, dict) else compact(value).decode()


def _run_the_tests(command: str, seen: Seen) -> Reply:
    """For an agent study that brings no script. It shows that an agent can run the tests."""
    if seen.messages[-1].role != "tool":
        # Claude Code would end the command after two minutes.
        return ToolCall(SHELL, {"command": command, "timeout": _AN_HOUR_MS})
    ending = "failed" if seen.messages[-1].text.startswith("Exit code") else "passed"
    return f"This scripted agent, which is no model, changed nothing. The tests {ending}."


def checked(reply: object) -> Reply:
    """Raise for what no model could send, in the same words on every route."""
    if not isinstance(reply, str | dict | ToolCall | UsageLimit):
        raise TypeError(
            f"the script returned {type(reply).__name__}; "
            "return text, a dict, a ToolCall or a UsageLimit"
        )
    if isinstance(reply, dict | ToolCall):
        compact(reply.arguments if isinstance(reply, ToolCall) else reply)
    return reply


def reply_to(hooks: Hooks, seen: Seen, test: str = "") -> Reply:
    """A job for a worker: what the study's scripted model replies. `test` is an agent study's."""
    by_default = partial(_run_the_tests, test) if test and SHELL in seen.tools else default_script
    script = hooks.one("scripted_model") or by_default
    reply: Reply = hooks.call(lambda: checked(script(seen)))
    # As plain values, since no class of the study's own exists outside the worker.
    if isinstance(reply, ToolCall):
        return replace(reply, arguments=json.loads(json.dumps(reply.arguments)))
    return json.loads(json.dumps(reply)) if isinstance(reply, str | dict) else reply
