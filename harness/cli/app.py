"""The command tree."""

import typer

from harness.cli import (
    amend,
    controls,
    doctor,
    freeze,
    init,
    plan,
    recognise,
    regrade,
    rehearse,
    root,
    show,
    sweep,
)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(root.root)

_PANELS = {
    "Design": (rehearse.demo, init.init, plan.plan, rehearse.rehearse, freeze.freeze, amend.amend),
    "Run": (sweep.sweep,),
    "Read": (show.show, regrade.regrade),
    "Clients": (doctor.doctor, recognise.recognise, controls.controls),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
