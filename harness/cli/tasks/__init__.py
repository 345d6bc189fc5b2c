"""`harness tasks`: make and check an agent's tasks. Each command has a module of its own."""

import typer

from harness.cli.tasks import check, draft, from_git, from_skill, setup

app = typer.Typer(
    no_args_is_help=True, help="Make and check the coding tasks that an agent study runs."
)
app.command()(from_git.from_git)
app.command()(from_skill.from_skill)
app.command()(setup.setup)
app.command()(check.check)
app.command()(draft.draft)
