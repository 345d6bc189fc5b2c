"""What a test can have the loopback service send, beyond a script's plain replies."""

import itertools

from harness.drivers.rehearsal.wire import Completion, HttpError

__all__ = ["HttpError", "answer", "custom_tool_call", "cut", "hang", "in_order"]


def answer(*parts, **more):
    return Completion(parts, **more)


def hang(*parts):
    """Send the parts, then nothing until the client hangs up."""
    return Completion(parts, end="hang")


def cut(*parts):
    """Send the parts, then drop the connection."""
    return Completion(parts, end="cut")


def custom_tool_call(name, source):
    """A free-form Codex call, such as the `exec` that its event stream does not show."""
    return {"type": "custom_tool_call", "name": name, "input": source}


def in_order(*steps):
    """A script that gives one step for each request, and repeats the last."""
    remaining = itertools.chain(steps, itertools.repeat(steps[-1]))
    return lambda _: next(remaining)
