"""The study's scripted model, as a job for a worker."""

import json
from dataclasses import replace

from harness.conversation import Reply, Seen, ToolCall
from harness.drivers.rehearsal.scripted import default_script
from harness.drivers.rehearsal.wire import checked
from harness.study.code import Hooks


def reply_to(hooks: Hooks, seen: Seen) -> Reply:
    script = hooks.one("scripted_model") or default_script
    reply: Reply = hooks.call(lambda: checked(script(seen)))
    # As plain values, since no class of the study's own exists outside the worker.
    if isinstance(reply, ToolCall):
        return replace(reply, arguments=json.loads(json.dumps(reply.arguments)))
    return json.loads(json.dumps(reply)) if isinstance(reply, str | dict) else reply
