"""Cases, and the rules that their ids must keep."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.canonical import sha256
from harness.errors import InputError

_LONGEST_NAME = 80  # leaves room for the rest of a trial's name within a disk's 255 bytes


@dataclass(frozen=True, slots=True)
class Case:
    cells: Mapping[str, str]

    @property
    def id(self) -> str:
        return self.cells["id"]

    @property
    def tags(self) -> frozenset[str]:
        return frozenset(re.findall(r"[^\s,;]+", self.cells.get("tags", "")))


def folder_name(case_id: str) -> str:
    """The id in ASCII that every disk and archive keeps as it is, and short enough for a folder.

    Nothing else in the record starts with `_`, so that is left free for the harness's own use.
    """
    text = unicodedata.normalize("NFC", case_id)
    name = re.sub(r"^[._-]|[^A-Za-z0-9_.-]|\.\Z", _percent, text)
    return name if len(name) <= _LONGEST_NAME else f"{name[:60]}~{sha256(text)[:16]}"


def _percent(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogatepass"))


def identify(rows: Iterable[tuple[str, Mapping[str, str]]]) -> dict[str, Case]:
    """Cases by id, from each row's place and cells. Without an `id` column they are numbered."""
    cases: dict[str, Case] = {}
    taken: dict[str, tuple[str, str]] = {}
    for number, (place, cells) in enumerate(rows, 1):
        case_id = cells.get("id", str(number)).strip()
        name = folder_name(case_id)
        if not case_id:
            raise InputError(f"{place}: the id is empty; give every case one")
        if other := taken.get(name.casefold()):
            clash = "is also" if other[0] == case_id else f"would share a folder with {other[0]!r},"
            raise InputError(f"{place}: the id {case_id!r} {clash} at {other[1]}; rename one")
        taken[name.casefold()] = case_id, place
        cases[case_id] = Case({**cells, "id": case_id})
    return cases
