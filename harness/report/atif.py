"""An agent's attempt in the Agent Trajectory Interchange Format, which Harbor defines.

The record keeps no reasoning, no text between tool calls, and no time or tokens for a single step.
Those optional fields are left out, and never made up. What ATIF has no field for is in `extra`.
"""

from collections.abc import Iterator
from itertools import groupby

from msgspec import UNSET, to_builtins

from harness.analysis.rows import model_name
from harness.canonical import Json
from harness.record.attempt import Attempt
from harness.record.receipt import Receipt
from harness.record.status import Flag
from harness.record.transcript import Exchange, LoggedCall, Transcript
from harness.study.frozen import Frozen
from harness.study.grade import grades_as_json

SCHEMA_VERSION = "ATIF-v1.7"
_NOTES = (
    "Exported from a trial-harness record, which leaves out the CLI's own system prompt, the "
    "model's reasoning and any text between tool calls. Local paths and names are masked. A cost "
    "is at list price, whether or not a subscription covered it."
)
_REHEARSAL = "This is a rehearsal: a script took these steps, and not a model. "


def trajectory(frozen: Frozen, attempt: Attempt, receipt: Receipt, transcript: Transcript) -> Json:
    name = f"{frozen.design.config.name}/{attempt.provider}/{attempt.trial}/{attempt.name}"
    steps = [{"step_id": n, **step} for n, step in enumerate(_steps(transcript, receipt), 1)]
    agent = {
        "name": receipt.client.name,
        "version": receipt.client.version or "unknown",
        "model_name": model_name(attempt.model, frozen.mode),
    }
    extra = {
        "mode": frozen.mode,
        "manifest_sha256": receipt.manifest_sha256,
        "receipt_sha256": attempt.receipt_sha256,
        "provider": attempt.provider,
        **receipt.about,
        "status": attempt.status.value,
        "flags": list(attempt.flags),
        "checks": grades_as_json(attempt.grades()),
        "skills": None if transcript.skills is UNSET else transcript.skills,
        "diff": attempt.changes(),
    }
    return {
        "schema_version": SCHEMA_VERSION,
        "session_id": name,
        "agent": _known(agent),
        "steps": steps,
        "notes": _REHEARSAL + _NOTES if frozen.mode == "rehearsal" else _NOTES,
        "final_metrics": _metrics(receipt) | {"total_steps": len(steps)},
        "extra": _known(extra),
    }


def _steps(transcript: Transcript, receipt: Receipt) -> Iterator[Json]:
    if transcript.system.strip():
        yield {"source": "system", "message": transcript.system}
    (exchange,) = transcript.turns
    yield {"source": "user", "message": exchange.prompt, "timestamp": receipt.started_at}
    for step in _agent_steps(exchange):
        yield _known({"source": "agent", "reasoning_effort": receipt.requested.effort, **step})


def _agent_steps(exchange: Exchange) -> Iterator[Json]:
    """Yield a step for each of the model's replies: its rounds of calls, and its last message."""
    numbered = enumerate(exchange.calls, 1)
    for _, turn in groupby(numbered, key=lambda item: item[1].turn):
        calls = {f"call-{number}": call for number, call in turn}
        yield {
            "message": "",
            "tool_calls": [
                {"tool_call_id": name, "function_name": call.name, "arguments": call.arguments}
                for name, call in calls.items()
            ],
            "observation": {"results": [_result(name, call) for name, call in calls.items()]},
        }
    if exchange.reply:
        yield {"message": exchange.reply}


def _result(name: str, call: LoggedCall) -> Json:
    facts = {"refused": call.refused, "commands": call.commands, "skills": call.skills}
    extra = {"is_error": call.is_error} | {key: value for key, value in facts.items() if value}
    return {"source_call_id": name, "content": call.result, "extra": to_builtins(extra)}


def _metrics(receipt: Receipt) -> Json:
    if Flag.GRADED_LATER in receipt.flags:  # The attempt before it made the call, and has these.
        return {}
    usage = receipt.usage
    totals = {
        "total_prompt_tokens": usage.input_tokens,
        "total_cached_tokens": usage.cached_input_tokens,
        "total_completion_tokens": usage.output_tokens,
        "total_cost_usd": None if usage.cost_microusd is None else usage.cost_microusd / 1e6,
    }
    return _known(totals)


def _known(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}
