"""One agent's call through a real CLI, with a model that takes given steps."""

from dataclasses import replace

import anyio
from drivers.agents.audits import agent_request

from harness import ToolCall
from harness.drivers.rehearsal.wire import Completion
from harness.drivers.workspace import Guidance
from harness.study.providers import Limits


def shell(command):
    return ToolCall("shell", {"command": command})


def javascript(code):
    return Completion([{"type": "custom_tool_call", "name": "exec", "input": code}])


def skill(name, keys=""):
    rules = "".join(f'{n}. Rule "{n}" of {name}: round each price.\n' for n in range(1, 6))
    return f"---\nname: {name}\ndescription: About {name}: prices.\n{keys}---\n{rules}"


def played(rig, vendor, steps, *edits, files=None, prompt="Go on.", seconds=120, **settings):
    """The verdict. A step may be a function, which is called when its turn comes."""
    left, files = list(steps), files or {}

    def model(seen):
        step = left.pop(0) if left else "Done."
        return step() if callable(step) else step

    async def run():
        guidance = {path: Guidance(text.encode(), True) for path, text in files.items()}
        async with agent_request(rig, guidance=guidance, **settings) as request:
            for path, text in files.items():
                (request.workspace.folder / path).parent.mkdir(parents=True, exist_ok=True)
                (request.workspace.folder / path).write_text(text)
            request = replace(request, limits=Limits(timeout_seconds=seconds))
            async with rig.driver(*edits).open(request) as session:
                return (await session.send(prompt)).verdict

    vendor.script = model
    return anyio.run(run)


def log(verdict):
    return [action.logged() for action in verdict.activity.actions.values()]


def commands(verdict):
    """For each call, the line and the exit code of each command that it ran."""
    return [[(each.line, each.exit_code) for each in call.commands] for call in log(verdict)]
