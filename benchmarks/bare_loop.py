"""The floor: spawn, parse, grade, and sync one file in a new folder. Usage: TRIALS STAND_IN"""

import os
import sys

import anyio
import orjson


def record(number, payload):
    os.mkdir(f"t{number:06}")
    with open(f"t{number:06}/attempt.json", "xb") as file:
        file.write(orjson.dumps(payload))
        file.flush()
        os.fsync(file.fileno())


async def work(numbers):
    for number in numbers:
        done = await anyio.run_process([sys.argv[2]], input=f"ping {number}\n".encode())
        events = [orjson.loads(line) for line in done.stdout.splitlines()]
        assert "PONG" in events[-1]["result"]
        await anyio.to_thread.run_sync(record, number, {"trial": number, "events": events})


async def main():
    numbers = iter(range(int(sys.argv[1])))
    async with anyio.create_task_group() as group:
        for _ in range(8):
            group.start_soon(work, numbers)


anyio.run(main)
