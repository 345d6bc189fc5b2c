"""The command tree."""

from typing import Any

import typer

from harness.cli import evidence, review, tasks
from harness.cli.clients import controls, doctor, recognise
from harness.cli.compare import compare
from harness.cli.design import amend, freeze, init, plan, replicate
from harness.cli.help import PlainHelp
from harness.cli.publish import publish
from harness.cli.rehearse import demo, rehearse
from harness.cli.results import export, methods, registration, regrade, render
from harness.cli.root import root
from harness.cli.show import show
from harness.cli.sweep import sweep
from harness.cli.tries import try_
from harness.cli.trim import trim
from harness.errors import InputError

_OPTIONS = {"run": "--run", "report": "--report", "check-report": "--check-report"}


class _Commands(PlainHelp):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Point the way from the commands that people expect, but that are options here."""
        if args[0] in (*_OPTIONS, "status", "verify") and not ctx.resilient_parsing:
            meant = f"harness {_OPTIONS.get(args[0], '')}".strip()
            raise InputError(f"there is no command {args[0]}; did you mean `{meant}`?")
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=_Commands, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(root)

_PANELS = {
    "Design": (demo, init, plan, rehearse, try_, freeze, registration, amend, trim, replicate),
    "Run": (sweep,),
    "Read": (show, compare, export, methods, render, publish, regrade),
    "Clients": (doctor, recognise, controls),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
app.add_typer(tasks.app, name="tasks", rich_help_panel="Design")
app.add_typer(review.app, name="review", rich_help_panel="Run")
app.add_typer(evidence.app, name="evidence", rich_help_panel="Run")
