"""How `--help` is laid out."""

from typing import Any

from typer.core import TyperArgument, TyperGroup


class PlainHelp(TyperGroup):
    """Help with none of the Python types, such as `<bool>` and `[x>=1]`, that Typer adds."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _hide_types(self, ctx)
        return super().parse_args(ctx, args)


def _hide_types(command: Any, ctx: Any) -> None:
    for parameter in command.get_params(ctx):
        # Typer has no setting for either. A value that is out of range still gets its range.
        parameter._get_number_range_help_str = lambda: None
        if isinstance(parameter, TyperArgument) or parameter.is_flag:
            vars(parameter)["display_type_rich"] = lambda ctx: None
    for below in getattr(command, "commands", {}).values():
        _hide_types(below, ctx)
