"""Admit a package that was made elsewhere."""

import codecs
from typing import Any

from harness.canonical import Json, strict_loads
from harness.errors import InputError
from harness.evidence.settings import Evidence
from harness.settings import nearest

STATUSES = ("sufficient", "insufficient", "conflicting")
_WORDS = {
    str: "text",
    list: "a list",
    dict: "an object",
    bool: "true or false",
    int: "a whole number",
}


def admit(data: bytes, file: str, settings: Evidence) -> Json:
    """The package, if it has what the checks read and keeps to the study's budget.

    Its id and its own counts are labels: a package cut down from a larger one keeps the larger's.
    """
    try:
        package = _parsed(data)
        _check_shape(package)
        _check_budget(package, len(data), settings)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    return package


def _parsed(data: bytes) -> Json:
    try:
        package = strict_loads(data.removeprefix(codecs.BOM_UTF8).decode())
    except UnicodeDecodeError:
        raise ValueError("its bytes go into the prompt, so save it as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"not valid JSON in UTF-8: {error}") from None
    if not isinstance(package, dict):
        raise ValueError("a package is one JSON object, with context_id, selected and budget")
    return package


def _field(holder: object, place: str, key: str, kind: type, default: object = None) -> Any:
    if not isinstance(holder, dict):
        raise ValueError(f"{place.rstrip('.')} must be an object")
    value = default if holder.get(key) is None else holder[key]
    if value is None:
        raise ValueError(f"{place}{key} is missing; add it")
    if type(value) is not kind:
        raise ValueError(f"{place}{key} must be {_WORDS[kind]}, not {repr(value)[:60]}")
    return value


def _check_shape(package: Json) -> None:
    _field(package, "", "context_id", str)
    _field(package, "", "question", str)
    _field(_field(package, "", "budget", dict), "budget.", "truncated", bool)
    status = _field(package, "", "evidence_status", str)
    if status not in STATUSES:
        raise ValueError(f"evidence_status: unknown value {status!r}; {nearest(status, STATUSES)}")
    seen: set[str] = set()
    for n, item in enumerate(_field(package, "", "selected", list)):
        record, place = _field(item, f"selected[{n}].", "record", dict), f"selected[{n}].record."
        if (name := _field(record, place, "id", str)) in seen:
            raise ValueError(f"{place}id: {name!r} is used twice; give each record its own id")
        seen.add(name)
        _field(record, place, "text", str)
        kind = _field(record, place, "kind", str, "evidence")
        provenance = _field(record, place, "provenance", list, [])
        if kind == "evidence" and not provenance:
            raise ValueError(f"{place}provenance is missing; a citation needs a url and a locator")
        for m, source in enumerate(provenance):
            for key in ("url", "locator"):
                _field(source, f"{place}provenance[{m}].", key, str)


def _check_budget(package: Json, size: int, settings: Evidence) -> None:
    relationships = _field(package, "", "relationships", list, [])
    steps = _field(package["budget"], "budget.", "reached_depth", int, 0)
    for what, used, limit in (
        ("bytes", size, settings.max_bytes),
        ("records", len(package["selected"]), settings.max_records),
        ("relationships", len(relationships), settings.max_relationships),
        ("steps", steps, settings.max_steps),
    ):
        if used > limit:
            raise ValueError(
                f"it has {used:,} {what} and the budget is {limit:,}; "
                f"make it smaller, or raise evidence.max_{what}"
            )
