"""The audit's second part: an agent must be able to do its ordinary work in the CLI's sandbox.

That sandbox is the vendor's, and forbids some things that the tests' own sandbox allows. An agent
that cannot run the project's tests would be blamed for it, so they are run as it would run them.
"""

import shlex
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from harness.conversation import SHELL, ToolCall
from harness.drivers.client import Client
from harness.drivers.environment import private_folder
from harness.drivers.protocol import Request
from harness.drivers.rehearsal.loopback import Loopback
from harness.drivers.session import Account, CheckedCli
from harness.drivers.subscription import CliDriver
from harness.drivers.workspace import Ended, Workspace
from harness.study.providers import Limits

NEXT_STEP = (
    "An agent that cannot run the tests would be blamed for it. Leave out of `test` what this "
    "sandbox cannot run, or leave this provider out. docs/confinement.md lists what each forbids"
)
_STARTING_SECONDS = 120
_KEPT_OUTPUT_BYTES = 4000


class _Chore(NamedTuple):
    command: str
    problem: str


_CHORES = (
    _Chore("git status --short", "`git status` fails for the agent"),
    _Chore('echo > "$TMPDIR/probe"', "the agent cannot write to its temporary folder"),
    _Chore(
        'test "$HARNESS_WORKSPACE" && echo > "$HOME/probe"',
        "the agent's commands get no home or variables of their own, as when your login shell is "
        "sh, or the study has its own older copy of clients/*.toml",
    ),
)


def chores(workspace: Workspace) -> ToolCall:
    """Return a call that tries what every agent does, and leaves a file for each success."""
    lines = (f"{chore.command} && : > chore-{n}" for n, chore in enumerate(_CHORES))
    (workspace.folder / "chores.sh").write_text("\n".join(lines))
    return ToolCall(SHELL, {"command": "sh chores.sh"})


def failed_chores(workspace: Workspace) -> list[str]:
    done = {path.name for path in workspace.folder.glob("chore-*")}
    return [chore.problem for n, chore in enumerate(_CHORES) if f"chore-{n}" not in done]


class AsAnAgent(NamedTuple):
    """Runs a command through the real CLI, whose scripted model makes that one call."""

    driver: CliDriver
    cli: CheckedCli
    clients: Collection[Client]

    async def run(self, workspace: Workspace, command: str, seconds: float) -> Ended:
        home = workspace.commands_home
        script, output, status = (home / name for name in ("tests.sh", "output", "status"))
        script.write_text(
            f'sh -c {shlex.quote(command)} < /dev/null > "$HOME/output" 2>&1\n'
            'echo $? > "$HOME/status"\n'
        )
        # Claude Code would end a command after two minutes, unless the model asks for longer.
        call = {"command": f"sh {shlex.quote(str(script))}", "timeout": round(seconds * 1000)}
        steps = [ToolCall(SHELL, call)]
        loopback = Loopback(self.clients, lambda _: steps.pop() if steps else "Probe: an answer.")
        limits = Limits(timeout_seconds=seconds + _STARTING_SECONDS)
        request = Request("", vendor_prompt=True, workspace=workspace, limits=limits)
        with private_folder(self.driver.environ) as folder, loopback:
            loopback.pages = self.cli.release.pages
            environ = loopback.environ(folder) | {"PATH": self.driver.environ.get("PATH", "")}
            rehearsed = replace(self.driver, environ=environ)
            async with rehearsed.converse(replace(self.cli, account=Account()), request) as session:
                verdict = (await session.send("Probe: run the tests.")).verdict
        if status.is_file() and not (status.is_symlink() or output.is_symlink()):
            printed = output.read_bytes()[-_KEPT_OUTPUT_BYTES:].decode(errors="replace")
            return Ended(int(status.read_text()), printed)
        actions = verdict.activity.actions.values() if verdict.activity else ()
        said = [action.result.text for action in actions if action.result]
        return Ended(None, "\n".join([*said[-1:], *(each.detail for each in verdict.reasons)]))
