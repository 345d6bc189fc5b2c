"""What a test can have the loopback service send, beyond a script's plain replies."""

import itertools
import json
from pathlib import Path

from harness.drivers.rehearsal.wire import Completion, HttpError, json_response

__all__ = ["HttpError", "answer", "custom_tool_call", "cut", "hang", "in_order", "saved_reply"]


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


def saved_reply(name):
    """A response of the API provider's service, in a shape that people have reported."""
    saved = json.loads((Path(__file__).parent / f"drivers/openai/replies/{name}.json").read_bytes())
    return json_response(saved["http_status"], saved["body"])


def in_order(*steps):
    """A script that gives one step for each request, and repeats the last."""
    remaining = itertools.chain(steps, itertools.repeat(steps[-1]))
    return lambda _: next(remaining)
