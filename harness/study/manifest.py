"""The sealed list of a freeze's or an amendment's files."""

import os
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from msgspec import to_builtins

from harness import formats, shipped
from harness.canonical import Json, compact, sha256
from harness.errors import InputError, VerificationError
from harness.files import (
    GIT_FILES,
    MAX_FILE_BYTES,
    is_litter,
    read_recorded,
    seal,
    sync_folder,
    temporary_name,
    unseal,
    write_synced,
)
from harness.settings import Settings, load
from harness.study.design import INPUTS, LATEST, Design, Versions
from harness.study.inputs import is_inside
from harness.study.lineage import BoundSource, Original
from harness.study.store import FROZEN, Entry, Files, FrozenStore, place
from harness.study.tries import Try

TOOLCHAINS = "derived/toolchains.json"
"""The fingerprints of what was installed on the machine that made the manifest."""
AMENDMENTS = "amendments"
NAME = "manifest.json"

Mode = Literal["live", "rehearsal"]


class Release(Settings, frozen=True):
    version: str
    source_sha256: str


class Mend(Settings, frozen=True):
    provider: str
    phase: str


class Amendment(Settings, frozen=True):
    previous_sha256: str
    why: str
    changed: tuple[str, ...]
    started_phases: tuple[str, ...]
    """These had attempts, so they go on sending what they began with."""
    post_hoc_checks: tuple[str, ...]
    """Checks that changed after those phases had answers."""
    pinned_providers: tuple[str, ...]
    """These name a model that has been answering as their CLI's default, which is no change."""
    waived_controls: tuple[str, ...]
    """Each as PROVIDER/CASE."""
    mended: tuple[Mend, ...] = ()
    """These had no answer in a started phase, and take their new settings there too."""
    regraded: dict[str, dict[str, Json]] = {}
    """By attempt and check, each grade that newer built-in checks give otherwise."""
    sent_unfilled: int = 0
    """How many answers were to a prompt in which format 1 left a placeholder unfilled."""

    def __post_init__(self) -> None:
        grades = (grade for each in self.regraded.values() for grade in each.values())
        if not all(isinstance(grade.get("passed", ...), bool | None) for grade in grades):
            raise ValueError("regraded: each grade needs `passed`, as true, false or null")


class Manifest(Settings, frozen=True):
    format: int
    mode: Mode
    name: str
    created_at: str
    harness: Release
    files: tuple[Entry, ...]
    commit: str | None = None
    in_process: bool = False
    """A rehearsal that starts no CLI."""
    amendment: Amendment | None = None
    checks_version: int = 1
    analysis_version: int = 1
    design_sha256: str | None = None
    """Format 1 has none of these three."""
    tries: tuple[Try, ...] = ()
    """All that had been made by then, those of earlier manifests too."""
    sources: dict[str, BoundSource] = {}
    replicates: Original | None = None
    """Only a freeze has it."""

    @property
    def versions(self) -> Versions:
        return Versions(self.format, self.checks_version, self.analysis_version)


def folder_of(number: int) -> str:
    return f"{FROZEN}/{AMENDMENTS}/{number:02}" if number else FROZEN


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _below_frozen(number: int) -> str:
    return f"{AMENDMENTS}/{number:02}/" if number else ""


def design_digest(files: Files) -> str:
    """Of what is asked and how it is judged: all but profiles, allowlists and toolchains."""
    listed = [
        [path, entry.sha256, entry.executable]
        for path, entry in sorted(files.entries.items())
        if not (path.startswith(INPUTS) and shipped.is_client_data(path.removeprefix(INPUTS)))
        and path != TOOLCHAINS
    ]
    return sha256(compact(listed))


def describe(
    design: Design,
    mode: Mode,
    in_process: bool,
    commit: str | None,
    amendment: Amendment | None,
    earlier: Sequence[Design] = (),
) -> Manifest:
    entries = design.files.entries.values()
    for entry in (entry for entry in entries if entry.size > MAX_FILE_BYTES):
        raise InputError(
            f"{FROZEN}/{entry.path} would be {entry.size >> 20} MiB, past the limit of "
            f"{MAX_FILE_BYTES >> 20} MiB for a frozen file; use fewer or shorter cases"
        )
    return Manifest(
        format=design.versions.format,
        mode=mode,
        name=design.config.name,
        created_at=utc_now(),
        harness=Release(shipped.VERSION, shipped.source_sha256()),
        files=place(entries, _below_frozen(design.number), (each.files for each in earlier)),
        commit=commit,
        in_process=in_process,
        amendment=amendment,
        checks_version=design.versions.checks,
        analysis_version=design.versions.analysis,
        design_sha256=design_digest(design.files),
    )


def write(root: Path, design: Design, manifest: Manifest) -> str:
    """Make the manifest and its new files appear together, and give the manifest's digest."""
    data = seal(to_builtins(manifest))
    own = _own_files(manifest, design.number)
    others = {NAME: data} if design.number else {NAME: data, **GIT_FILES}
    files = chain(((name, design.files[path]) for name, path in own.items()), others.items())
    target, scratch = root / folder_of(design.number), root / temporary_name()
    try:
        for name, content in files:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            write_synced(scratch / name, content)
        for folder, _, _ in os.walk(scratch):
            sync_folder(folder)
        target.parent.mkdir(exist_ok=True)
        scratch.rename(target)  # fails if a folder with anything in it is there
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    sync_folder(target.parent)
    sync_folder(root / FROZEN)
    return sha256(data)


def _own_files(manifest: Manifest, number: int) -> dict[str, str]:
    """What lies in the manifest's own folder: by its name there, a path that has its bytes."""
    folder, own = _below_frozen(number), {}
    for entry in manifest.files:
        stored_at = entry.stored_at or folder + entry.path
        if stored_at.startswith(folder):
            own[stored_at.removeprefix(folder)] = entry.path
    return own


def read(root: Path, number: int, store: FrozenStore) -> tuple[Manifest, str, Files]:
    """A manifest, its digest and its files, each one verified."""
    folder = folder_of(number)
    name = f"{folder}/{NAME}"
    present = _list_files(root, folder)
    data = read_recorded(root, name)
    manifest = _parse(unseal(data, name), name)
    for path in (path for entry in manifest.files for path in (entry.path, entry.stored_at)):
        if path is not None and not is_inside(path):
            raise VerificationError(f"{name}: {path!r} is not a path inside the record")
    files = store.verify(manifest.files, _below_frozen(number))
    for extra in sorted(present - _own_files(manifest, number).keys() - {NAME, *GIT_FILES}):
        raise VerificationError(f"{folder}/{extra}: the manifest does not list it; move it away")
    has_digest = formats.has_cases_apart(manifest.format)
    if manifest.design_sha256 != (design_digest(files) if has_digest else None):
        raise VerificationError(f"{name}: design_sha256 is not the digest of its files")
    return manifest, sha256(data), files


def _parse(value: dict[str, Any], name: str) -> Manifest:
    if value.get("format") not in range(1, shipped.FORMAT + 1):
        raise VerificationError(
            f"{name}: its format is {value.get('format')!r}, which this release cannot read; "
            "upgrade trial-harness"
        )
    try:
        manifest = load(Manifest, value, name)
    except InputError as error:
        raise VerificationError(str(error)) from None
    if not all(1 <= its <= ours for its, ours in zip(manifest.versions, LATEST, strict=True)):
        raise VerificationError(
            f"{name}: it names checks or an analysis that this release lacks; upgrade trial-harness"
        )
    return manifest


def _list_files(root: Path, folder: str) -> set[str]:
    found, waiting = set(), [""]
    while waiting:
        prefix = waiting.pop()
        if os.path.islink(path := root / folder / prefix) or not path.is_dir():
            raise VerificationError(f"{folder}/{prefix}: it is not a plain folder")
        for entry in os.scandir(path):
            name = prefix + entry.name
            if (folder, name) == (FROZEN, AMENDMENTS):
                continue
            if entry.is_dir():  # even among litter, so that no listed file lies behind a link
                waiting.append(f"{name}/")
            elif not any(map(is_litter, name.split("/"))):
                found.add(name)
    return found
