"""Makes the manual's list of commands from the code. `make docs` writes it."""

from pathlib import Path

import typer.main
from typer.core import TyperArgument

from harness.cli.app import app

PAGE = Path(__file__).parents[1] / "docs/commands.md"
COMMON = ("--study", "--json")
OPENING = """\
# Commands

This page is made from the code, by `make docs`. `harness COMMAND --help` says the same.

Only `--run` and `doctor --live` spend quota. Add `--study DIR` to work on a study in another
folder, and `--json` for JSON. `harness --install-completion` sets up completion for bash, zsh or
fish. [Running](running.md#exit-codes) has the exit codes.
"""


def every_command(command, name="harness"):
    if name == "harness" or not hasattr(command, "commands"):
        yield name, command
    for word, below in getattr(command, "commands", {}).items():
        yield from every_command(below, f"{name} {word}")


def cell(text):
    return " ".join(text.split()).replace("|", "\\|").replace("\\[", "[")


def row(parameter):
    if isinstance(parameter, TyperArgument):
        typed = parameter.metavar or parameter.name.upper()
    elif parameter.is_flag:
        typed = parameter.opts[0]
    else:
        value = parameter.metavar or "|".join(parameter.type_descriptor.choices)
        typed = f"{parameter.opts[0]} {value}"
    meaning = parameter.help
    if parameter.default and not callable(parameter.default):
        meaning += f" Default: `{parameter.default}`."
    return f"| `{cell(typed)}` | {cell(meaning)} |"


def section(name, command):
    lines = [f"## {name}", "", *(f"{cell(each)}\n" for each in command.help.split("\n\n"))]
    rows = [row(each) for each in command.params if not each.hidden and each.opts[0] not in COMMON]
    if rows:
        lines += ["| | Meaning |", "|---|---|", *rows, ""]
    return "\n".join(lines)


def command_list():
    commands = dict(every_command(typer.main.get_command(app)))
    contents = ["| Command | Does |", "|---|---|"]
    for name, command in list(commands.items())[1:]:
        summary = cell(command.help.split("\n\n")[0])
        contents.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {summary} |")
    sections = [section(name, command) for name, command in commands.items()]
    return "\n".join([OPENING, *contents, "", *sections])


if __name__ == "__main__":
    PAGE.write_text(command_list())
