"""Filling a write-up's figures from the summary, so that none is typed by hand."""

import traceback
from collections.abc import Callable, Mapping
from functools import partial

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from harness.analysis.figures import Interval
from harness.canonical import Json
from harness.errors import InputError
from harness.report import wording
from harness.report.markdown import without_tags
from harness.settings import nearest

_MARKDOWN = (".md", ".markdown", ".qmd", ".rmd")
_FACTORS = ("phase", "block", "added", "provider", "model", "arm")


def fill(source: str, name: str, summary: Json, texts: Mapping[str, Callable[[], str]]) -> str:
    """Raises InputError, with the line, rather than leave a figure blank or pick one of several."""
    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined,
        autoescape=name.lower().endswith((".html", ".htm")),
        finalize=_in_markdown if name.lower().endswith(_MARKDOWN) else _printable,
        keep_trailing_newline=True,
        trim_blocks=True,
        # `{#` marks an anchor in Markdown and an argument in LaTeX.
        comment_start_string="{##",
        comment_end_string="##}",
    )
    environment.filters.update(wording.FILTERS, interval=_interval)
    finders: dict[str, Callable[..., Json]] = {
        "measure": partial(_find, summary["measures"], "cells"),
        "hypothesis": partial(_find, summary["hypotheses"], "results"),
        "rule": partial(_rule, summary["rules"]),
        "cost": partial(_only, summary["costs"]),
        "cell": partial(_only, summary["cells"]),
    }
    try:
        return environment.from_string(source).render(summary | finders | dict(texts))
    except TemplateSyntaxError as error:
        raise InputError(f"{name}: line {error.lineno}: {error.message}") from None
    except Exception as error:  # a template's own expressions can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == "<template>"]
        raise InputError(f"{name}: {''.join(lines[-1:])}{error}") from None


def _interval(figure: Json, kind: str | None = None) -> str:
    """A result that has totals is a ratio. Any other figure is a rate, unless `kind` is given."""
    kind = kind or ("ratio" if figure.get("totals") else "rate")
    return wording.interval(Interval(figure["low"], figure["high"]), kind)


def _printable(value: object) -> object:
    if value is None:
        raise ValueError("the summary has no figure here; test for none, or use a filter")
    return value


def _in_markdown(value: object) -> object:
    """A study's own words stay text, unless the write-up marks them with the filter `safe`."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return without_tags(value)
    return _printable(value)


def _named(entries: list[Json], name: str) -> list[Json]:
    if named := [entry for entry in entries if entry["name"] == name]:
        return named
    known = dict.fromkeys(entry["name"] for entry in entries)
    raise ValueError(f"unknown name {name!r}; {nearest(name, known)}")


def _find(entries: list[Json], part: str, name: str, /, **wanted: object) -> Json:
    named = _named(entries, name)
    found = [{"phase": entry.get("phase")} | row for entry in named for row in entry[part]]
    return _only(found, **wanted)


def _rule(rows: list[Json], name: str, /, **wanted: object) -> Json:
    return _only(_named(rows, name), **wanted)


def _only(rows: list[Json], /, **wanted: object) -> Json:
    for factor, value in wanted.items():
        if factor not in _FACTORS:
            raise ValueError(f"unknown factor {factor!r}; {nearest(factor, _FACTORS)}")
        if not (fitting := [row for row in rows if row.get(factor) == value]):
            raise ValueError(f"no {factor} {value!r}; {nearest(str(value), _values(rows, factor))}")
        rows = fitting
    for factor in _FACTORS:
        if len(values := _values(rows, factor)) > 1:
            raise ValueError(f"several figures fit; add {factor}= and {nearest('', values)}")
    if not rows:
        raise ValueError("no trial falls under it")
    return rows[0]


def _values(rows: list[Json], factor: str) -> list[str]:
    return list(dict.fromkeys(str(row.get(factor)) for row in rows))
