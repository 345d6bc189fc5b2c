"""Every command's `--help`, the list of commands in the manual, and the shell's completion."""

import re

import pytest
import typer.main

from harness.cli.app import app

from command_list import PAGE, command_list
from studies import harness


def commands(command, *path):
    yield pytest.param(path, command, id=" ".join(("harness", *path)))
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, *path, name)


@pytest.mark.parametrize(("path", "command"), [*commands(typer.main.get_command(app))])
def test_it_explains_everything_and_shows_a_value_only_where_one_is_taken(path, command):
    shown = harness(*path, "--help", env={"COLUMNS": "400"}).out
    assert command.help
    assert not re.search(r"bool|<(str|int|float|path|file|dir|list)|x[<>]=|<=x", shown)
    for parameter in command.params:
        assert parameter.help, parameter.name
        if getattr(parameter, "is_flag", False) and not parameter.hidden:
            first = re.escape(parameter.help.split()[0])
            assert re.search(rf"{parameter.opts[0]}(\s+--no-\S+)?\s+{first}", shown), parameter.name


def test_the_manual_lists_the_commands_as_they_are():
    assert PAGE.read_text() == command_list(), "run `make docs`"


def completed(study, line):
    asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    return harness(env=study.env | asked | {"_HARNESS_COMPLETE": "complete_bash"}).out.split()


def test_the_shell_completes_commands_options_and_the_names_in_a_study(study):
    study.configure(tables='[phases.pilot]\n[phases.main]\n[phases."$(touch x)"]')
    assert completed(study, "harness sw") == ["sweep"]
    assert completed(study, "harness tasks from-g") == ["from-git"]
    assert completed(study, "harness sweep --mani") == ["--manifest-sha256"]
    assert completed(study, f"harness sweep --study {study.root} --phase ") == ["pilot", "main"]
    assert completed(study, "harness sweep --provider cl") == ["claude-subscription"]
    assert "error" not in " ".join(completed(study, "harness run "))
    study.write("study.toml", "[phases")
    assert completed(study, f"harness --study {study.root} --arm ") == []
