"""Every command's `--help`."""

import re

import pytest
import typer.main

from harness.cli.app import app

from studies import harness


def commands(command, *path):
    yield pytest.param(path, command, id=" ".join(("harness", *path)))
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, *path, name)


@pytest.mark.parametrize(("path", "command"), [*commands(typer.main.get_command(app))])
def test_it_explains_everything_and_shows_a_value_only_where_one_is_taken(path, command):
    shown = harness(*path, "--help", env={"COLUMNS": "400"}).out
    assert command.help
    assert "bool" not in shown.lower()
    for parameter in command.params:
        assert parameter.help, parameter.name
        if getattr(parameter, "is_flag", False) and not parameter.hidden:
            first = re.escape(parameter.help.split()[0])
            assert re.search(rf"{parameter.opts[0]}(\s+--no-\S+)?\s+{first}", shown), parameter.name
