"""Follow a CLI's output until its turn is over, within the limits on time and size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

import anyio

from harness.drivers.process import Child
from harness.streams.verdict import Reason, Status
from harness.study.providers import Limits

GRACE_SECONDS = 3.0
_LONGEST_PAUSE = 0.25


class Progress(Enum):
    """What the output so far calls for."""

    WORKING = auto()
    AWAITS_PROMPT = auto()
    """The turn is over, and the process stays for the next."""
    SHOULD_EXIT = auto()
    MUST_END = auto()


Observer = Callable[[bytes], Progress]
"""Given each new piece of standard output, and an empty one at each look in between."""


@dataclass
class Output:
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    exit_code: int | None = None
    """None if it is still running, or if the harness ended it."""
    fault: Reason | None = None
    forced: bool = False
    """It, or something that it started, was still running after the grace."""
    stays: bool = False
    """It awaits the next prompt."""


async def follow(
    child: Child, stdin: bytes, observe: Observer, limits: Limits, *, last: bool, pause: float = 0.1
) -> Output:
    """Send `stdin`, closing it if `last`, and watch. Only a process awaiting a prompt is left.

    An exit is seen at once. Output is looked at every `pause` seconds, less often in a long turn.
    """
    output = Output()
    child.send(stdin, last=last)
    output.stays = await _watch(child, observe, limits, output, pause)
    output.exit_code = child.exit_code
    if not output.stays:
        await child.end()
        observe(_read(child, limits, output))
        output.fault = output.fault or _excess(limits, output)
    return output


async def _watch(
    child: Child, observe: Observer, limits: Limits, output: Output, pause: float
) -> bool:
    """Whether the process is to stay."""
    now = began = anyio.current_time()
    deadline, grace = began + limits.timeout_seconds, math.inf
    while True:
        pause = max(pause, min((now - began) / 10, _LONGEST_PAUSE))
        output.stderr += await child.wait(min(pause, deadline - now))
        if child.gone:
            return False
        progress = observe(_read(child, limits, output))
        output.fault = _excess(limits, output)
        if output.fault or progress is Progress.MUST_END:
            return False
        if progress is Progress.AWAITS_PROMPT:
            return True
        now = anyio.current_time()
        if progress is Progress.SHOULD_EXIT or child.exit_code is not None:
            grace = min(grace, now + GRACE_SECONDS)
        if now >= min(grace, deadline):
            output.forced = grace < math.inf
            if not output.forced:
                detail = f"no completion within {limits.timeout_seconds:g} seconds"
                output.fault = Reason(Status.TIMEOUT, detail)
            return False


def _read(child: Child, limits: Limits, output: Output) -> bytes:
    data = child.read_stdout(limits.max_stdout_bytes + 1 - len(output.stdout))
    output.stdout += data
    return data


def _excess(limits: Limits, output: Output) -> Reason | None:
    for name, data, most in (
        ("stdout", output.stdout, limits.max_stdout_bytes),
        ("stderr", output.stderr, limits.max_stderr_bytes),
    ):
        if len(data) > most:
            return Reason(Status.OUTPUT_LIMIT, f"{name} passed max_{name}_bytes ({most:,})")
    return None
