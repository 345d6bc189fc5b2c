"""How `--help` is laid out."""

from typing import Any

from typer.core import TyperGroup


class PlainHelp(TyperGroup):
    """Typer lists a flag as `--run <bool>`, which reads as if it took a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_flag_types(self, ctx)
        return super().parse_args(ctx, args)


def _hide_flag_types(command: Any, ctx: Any) -> None:
    for parameter in command.get_params(ctx):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for below in getattr(command, "commands", {}).values():
        _hide_flag_types(below, ctx)
