"""The options that every command which makes many calls has in common."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import flags

if TYPE_CHECKING:
    from harness.run.options import Options

Command = Callable[..., None]


def percent(given: str | float) -> float:
    return float(str(given).removesuffix("%"))


def _options(
    *,
    jobs: flags.Jobs = 1,
    max_calls: flags.MaxCalls = None,
    wait: flags.Wait = False,
    allow_overage: flags.AllowOverage = False,
    reserve: Annotated[
        float,
        typer.Option(
            metavar="PERCENT",
            parser=percent,
            show_default=False,
            help="Pause while less than this share of your plan is left, such as 20.",
        ),
    ] = 0,
    retry: flags.Retry = None,
    keep_raw: flags.KeepRaw = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Make the calls from this Dask cluster.")
    ] = None,
) -> "Options":
    from harness.run.agenda import retry_statuses
    from harness.run.options import Options

    redone = retry_statuses(retry or ())
    return Options(jobs, max_calls, wait, redone, keep_raw, scheduler, allow_overage, reserve)


def call_options(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Show a command's keyword-only parameter `options` as the flags that it is made from."""
    shared = [p for p in inspect.signature(_options).parameters.values() if p.name not in without]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**given: Any) -> None:
            options = _options(**{each.name: given.pop(each.name) for each in shared})
            command(options=options, **given)

        own = inspect.signature(command).parameters.values()
        shown = [each for p in own for each in (shared if p.name == "options" else [p])]
        with_flags.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in shown}
        return with_flags

    return decorate
