"""The same trials as an Inspect AI task."""

import json

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import subprocess


@solver
def spawn(stand_in):
    async def solve(state, generate):
        done = await subprocess([stand_in], input=state.input_text + "\n")
        events = [json.loads(line) for line in done.stdout.splitlines()]
        state.output = ModelOutput.from_content("stand-in", events[-1]["result"])
        return state

    return solve


@task
def bench(trials, stand_in):
    samples = [Sample(input=f"ping {number}", target="PONG") for number in range(trials)]
    return Task(dataset=samples, solver=spawn(stand_in), scorer=includes())
