"""Writing a frozen study's tasks and overlays out as working copies, for a replication.

The study may be a stranger's, and a small archive can stand for any amount of data. So the archive
is first read as a stream, which keeps only sizes, and is held to the limits of a freeze.
"""

import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from harness.errors import RefusedError, VerificationError
from harness.kinds.agent import Agent
from harness.kinds.agent.tasks import (
    ARCHIVE,
    MOST_BYTES,
    MOST_FILES,
    PARTS,
    WORKSPACE,
    frozen_tasks,
    frozen_tree,
)
from harness.kinds.agent.trees import LINK, is_portable, members, parents, write_tree
from harness.study.design import Design
from harness.study.inputs import is_inside

_MOST_LISTING_BYTES = 24 << 20
_LONGEST_PATH = 1024
_MOST_STEPS = 200
"""In following one link."""
_MOST_WRITTEN_FILES, _MOST_WRITTEN_BYTES, _MOST_LOADED_BYTES = 200_000, 1 << 30, 256 << 20


class _Size(NamedTuple):
    files: int
    """Folders count too."""
    bytes: int


def write_folders(agent: Agent, design: Design, root: Path) -> None:
    """Raise RefusedError, before anything is written, if no freeze would have made these."""
    folders = dict(_frozen_folders(agent, design))
    survey = _Survey(design.files[ARCHIVE])
    sizes = survey.measure({digest: place for place, digest in folders.items()})
    if (
        sum(sizes[digest].files + 1 for digest in folders.values()) > _MOST_WRITTEN_FILES
        or sum(sizes[digest].bytes for digest in folders.values()) > _MOST_WRITTEN_BYTES
        or survey.total > _MOST_LOADED_BYTES
    ):
        logging.getLogger("harness").warning(
            "note: the tasks are too large to write out, so they are only in frozen/%s. A sweep "
            "needs no working copies.",
            ARCHIVE,
        )
        return
    for place, digest in folders.items():
        # One tree could hold a link, and the next tree lie below that link.
        if not is_inside(place) or (root / place).resolve() != root.resolve() / place:
            raise RefusedError(f"{place}: it is outside the study's folder")
        if (tree := frozen_tree(design, digest)) or place.endswith(f"/{WORKSPACE}"):
            write_tree(tree, root / place)


def _frozen_folders(agent: Agent, design: Design) -> Iterator[tuple[str, str]]:
    """Yield each folder's place in the study, with the digest of its tree."""
    frozen = frozen_tasks(design)
    for name, task in frozen.tasks.items():
        yield from ((f"{agent.tasks}/{name}/{part}", getattr(task, part)) for part in PARTS)
    for name, arm in design.config.arms.items():
        if arm.overlay:
            yield arm.overlay.rstrip("/"), frozen.overlays.get(name, "")


class _Survey:
    """The size of each content in an archive, and the text of those that could be links."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._names: list[str] = []
        self._sizes: dict[str, int] = {}
        self._short: dict[str, bytes] = {}
        for size, pieces in members(packed):
            hashed, piece = hashlib.sha256(), b""
            for piece in pieces:
                hashed.update(piece)
            self._names.append(name := hashed.hexdigest())
            self._sizes[name] = size
            if size <= _LONGEST_PATH and b"\0" not in piece:
                self._short[name] = piece
        self.total = sum(self._sizes.values())

    def measure(self, places: Mapping[str, str]) -> dict[str, _Size]:
        """Check and measure some trees. `places` has a place in the study for each one's digest."""
        for digest, place in places.items():
            if digest not in self._sizes:
                raise VerificationError(f"{place}: the frozen tasks do not hold it")
            if self._sizes[digest] > _MOST_LISTING_BYTES:
                raise _past_the_limit(place)
        found = {}
        for name, (_, pieces) in zip(self._names, members(self._packed), strict=True):
            if name in places and name not in found:
                found[name] = self._measure(places[name], b"".join(pieces))
        return found

    def _measure(self, place: str, listing: bytes) -> _Size:
        try:
            listed = msgspec.json.decode(listing, type=dict[str, tuple[str, str]])
            size = sum(self._sizes[digest] for _, digest in listed.values())
        except (msgspec.DecodeError, KeyError):
            raise VerificationError(f"{place}: the frozen tasks do not hold it whole") from None
        if len(listed) > MOST_FILES or size > MOST_BYTES:
            raise _past_the_limit(place)
        folders: set[str] = set()
        for path in listed:
            if len(path) > _LONGEST_PATH or not is_portable(path):
                raise RefusedError(f"{place}: no file may lie at {path[:100]!r}")
            folders.update(parents(path))
            if len(folders) > 2 * MOST_FILES:
                raise _past_the_limit(place)
        for path in folders & listed.keys():
            raise RefusedError(f"{place}/{path}: it is listed as a file and as a folder")
        links = {
            path: os.fsdecode(self._short.get(digest) or b"/")
            for path, (mode, digest) in listed.items()
            if mode == LINK
        }
        for path in links:
            if _leads_out(path, links):
                raise RefusedError(f"{place}/{path}: it is a link that leads out of its folder")
        return _Size(len(listed) + len(folders), size)


def _past_the_limit(place: str) -> RefusedError:
    return RefusedError(
        f"{place}: it holds more than {MOST_FILES:,} files or {MOST_BYTES >> 20} MiB, which is "
        "past the limit of a freeze"
    )


def _leads_out(path: str, links: Mapping[str, str]) -> bool:
    """Follow a link as the system would, through the tree's other links. A loop counts as out."""
    at: list[str] = []
    ahead = path.split("/")
    for _ in range(_MOST_STEPS):
        if not ahead:
            return False
        step = ahead.pop(0)
        if step == "..":
            if not at:
                return True
            at.pop()
        elif (target := links.get("/".join([*at, step]))) is not None:
            if target.startswith("/"):
                return True
            ahead = target.split("/") + ahead
        elif step not in ("", "."):
            at.append(step)
    return True
