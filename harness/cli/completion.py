"""The names that the shell offers for an option, read from the study file. No study code runs."""

import re
from collections.abc import Callable
from pathlib import Path

import typer

Completer = Callable[[typer.Context], list[str]]


def providers(ctx: typer.Context) -> list[str]:
    from harness.study.providers import BUILT_IN

    return [*dict.fromkeys([*BUILT_IN, *_names(ctx, "provider")])]


def arms(ctx: typer.Context) -> list[str]:
    return _names(ctx, "arms")


def blocks(ctx: typer.Context) -> list[str]:
    return _names(ctx, "blocks")


def phases(ctx: typer.Context) -> list[str]:
    return _names(ctx, "phases") or ["main"]


def _names(ctx: typer.Context, table: str) -> list[str]:
    """Return the names in a table of the study file, but none that a shell would act on."""
    from harness.errors import InputError
    from harness.settings import parse_toml
    from harness.study.config import FILE
    from harness.study.text import decode

    file = Path(ctx.params.get("study") or "", FILE)
    try:
        found = parse_toml(decode(file.read_bytes(), FILE), FILE).get(table)
    except (OSError, InputError):
        return []
    if not isinstance(found, dict):
        return []
    return [name for name in found if re.fullmatch(r"[\w.-]+", name)]
