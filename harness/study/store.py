"""A design's files. In `frozen/` each content lies once, and is read only when it is needed.

A file lies at its own path below its manifest, where a person would look for it, unless the same
bytes are in `frozen/` already. Its entry then says where.
"""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from harness.canonical import sha256
from harness.errors import VerificationError
from harness.files import check_digest, digest_of, is_litter, read_recorded
from harness.settings import Settings

T = TypeVar("T")

FROZEN = "frozen"
_SMALL = 1 << 20


class Entry(Settings, frozen=True, omit_defaults=True):
    path: str
    size: int
    sha256: str
    executable: bool = False
    stored_at: str | None = None
    """Below `frozen/`. A manifest leaves it out for a file that lies at its own path."""


class Files(Mapping[str, bytes]):
    def __init__(self, entries: Mapping[str, Entry], store: "Store") -> None:
        self.entries, self._store = entries, store

    @classmethod
    def in_memory(cls, files: Mapping[str, bytes], executable: Collection[str] = ()) -> "Files":
        digests = functools.cache(sha256)  # fifty tasks from one repository share most files
        entries = {
            path: Entry(path, len(data), digests(data), path in executable)
            for path, data in sorted(files.items())
        }
        return cls(entries, Store(lambda entry: files[entry.path]))

    def __getitem__(self, path: str) -> bytes:
        return self._store.read(self.entries[path])

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def under(self, prefix: str) -> "Files":
        """Those whose paths start so, by the rest of their paths."""
        chosen = {
            p.removeprefix(prefix): e for p, e in self.entries.items() if p.startswith(prefix)
        }
        return Files(chosen, self._store)

    def only(self, paths: Iterable[str]) -> "Files":
        return Files({path: self.entries[path] for path in paths}, self._store)

    def with_files(self, files: Mapping[str, bytes]) -> "Files":
        """These, beside or in place of its own."""
        entries = dict(sorted({**self.entries, **Files.in_memory(files).entries}.items()))

        def fetch(entry: Entry) -> bytes:
            if entry.path in files:
                return files[entry.path]
            return self[entry.path]

        return Files(entries, Store(fetch, self._store.folder))

    def digest(self, path: str) -> str | None:
        return self.entries[path].sha256 if path in self.entries else None

    def places(self) -> dict[str, Path]:
        """Where each lies on the disk. Files in memory lie nowhere."""
        top = self._store.folder
        return {path: top / e.stored_at for path, e in self.entries.items() if top and e.stored_at}

    def parsed(self, path: str, parse: Callable[[bytes], T]) -> T:
        """Once for all the designs of a study that have these same bytes."""
        if (key := (self.entries[path].sha256, parse)) not in self._store.parsed:
            self._store.parsed[key] = parse(self[path])
        found: T = self._store.parsed[key]
        return found


class Store:
    """What the designs of one study share."""

    def __init__(self, fetch: Callable[[Entry], bytes], folder: Path | None = None) -> None:
        self.folder = folder
        self._fetch, self._fetch_small = fetch, functools.lru_cache(64)(fetch)
        self.parsed: dict[object, Any] = {}

    def read(self, entry: Entry) -> bytes:
        return (self._fetch_small if entry.size <= _SMALL else self._fetch)(entry)


class FrozenStore(Store):
    def __init__(self, root: Path) -> None:
        super().__init__(self._read_checked, root.absolute() / FROZEN)
        self._root = root
        self._verified: dict[str, Entry] = {}
        """By their places below `frozen/`."""

    def verify(self, entries: Iterable[Entry], folder: str) -> Files:
        """The files of the next manifest, which is in `folder` below `frozen/`."""
        placed = {}
        for entry in entries:
            place = entry.stored_at or folder + entry.path
            placed[entry.path] = entry = replace(entry, stored_at=place)
            if known := self._verified.get(place):
                if (known.sha256, known.size) != (entry.sha256, entry.size):
                    raise VerificationError(f"{FROZEN}/{place}: it is listed with two digests")
                continue
            if not place.startswith(folder) or place.removeprefix(folder).startswith("amendments/"):
                raise VerificationError(f"{FROZEN}/{place}: no earlier manifest lists it")
            with suppress(OSError):
                path = self._root / FROZEN / place
                if digest_of(path) == entry.sha256 and path.stat().st_size == entry.size:
                    self._verified[place] = entry
                    continue
            self._read_checked(entry)  # which says what is wrong
            raise VerificationError(f"{FROZEN}/{place}: it is listed with another size")
        return Files(placed, self)

    def _read_checked(self, entry: Entry) -> bytes:
        """Checked again, since it may have changed after the study was opened."""
        data = read_recorded(self._root, name := f"{FROZEN}/{entry.stored_at}")
        check_digest(data, entry.sha256, name)
        return data


def place(entries: Iterable[Entry], folder: str, earlier: Iterable[Files]) -> tuple[Entry, ...]:
    """The entries for a new manifest in `folder`, each saying where it lies if need be."""
    known = {e.sha256: e.stored_at for files in earlier for e in files.entries.values()}
    placed = []
    for entry in entries:
        stored_at = known.get(entry.sha256)
        # Git would obey a frozen .gitignore, and leave out the files beside it.
        if not stored_at and any(
            p.startswith(".git") or is_litter(p) for p in entry.path.split("/")
        ):
            stored_at = f"{folder}by-digest/{entry.sha256}"
        known[entry.sha256] = stored_at or folder + entry.path
        placed.append(replace(entry, stored_at=stored_at))
    return tuple(placed)
