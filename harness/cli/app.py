"""The command tree."""

import typer

from harness.cli import evidence, review
from harness.cli.amend import amend
from harness.cli.controls import controls
from harness.cli.doctor import doctor
from harness.cli.export import export
from harness.cli.freeze import freeze
from harness.cli.init import init
from harness.cli.plan import plan
from harness.cli.recognise import recognise
from harness.cli.regrade import regrade
from harness.cli.rehearse import demo, rehearse
from harness.cli.render import publish, render
from harness.cli.root import root
from harness.cli.show import show
from harness.cli.sweep import sweep

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(root)

_PANELS = {
    "Design": (demo, init, plan, rehearse, freeze, amend),
    "Run": (sweep,),
    "Read": (show, export, render, publish, regrade),
    "Clients": (doctor, recognise, controls),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(review.app, name="review", rich_help_panel="Run")
app.add_typer(evidence.app, name="evidence", rich_help_panel="Run")
