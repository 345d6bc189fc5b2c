"""Time in which the harness is stopped counts against no limit."""

import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.slow

WAITER = """
import time, anyio
from harness import clock

async def main():
    began, steady = clock.awake(), time.monotonic()
    with clock.move_on_after(1) as limit:
        print(flush=True)
        await anyio.sleep(60)
    print(limit.cancelled_caught, clock.awake() - began, time.monotonic() - steady, clock.pauses())

anyio.run(main)
"""


def test_a_limit_runs_only_while_the_process_does():
    with subprocess.Popen([sys.executable, "-c", WAITER], stdout=subprocess.PIPE, text=True) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        run.send_signal(signal.SIGCONT)
        cancelled, awake, passed, pauses = run.stdout.read().split()
    assert (cancelled, pauses) == ("True", "1")
    assert 1 <= float(awake) < float(passed) - 2.4
