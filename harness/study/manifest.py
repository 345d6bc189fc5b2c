"""The sealed list of a freeze's or an amendment's files."""

import os
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from msgspec import to_builtins

from harness import shipped
from harness.canonical import sha256
from harness.errors import InputError, VerificationError
from harness.files import (
    GIT_ATTRIBUTES,
    check_digest,
    is_litter,
    read_recorded,
    seal,
    sync_folder,
    temporary_name,
    unseal,
    write_synced,
)
from harness.settings import Settings, load
from harness.study.design import Design
from harness.study.inputs import is_inside

FROZEN = "frozen"
AMENDMENTS = "amendments"
NAME = "manifest.json"

Mode = Literal["live", "rehearsal"]


class Entry(Settings, frozen=True):
    path: str
    size: int
    sha256: str


class Release(Settings, frozen=True):
    version: str
    source_sha256: str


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


def folder_of(number: int) -> str:
    return f"{FROZEN}/{AMENDMENTS}/{number:02}" if number else FROZEN


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def describe(
    design: Design, mode: Mode, in_process: bool, commit: str | None, amendment: Amendment | None
) -> Manifest:
    files = [Entry(path, len(data), sha256(data)) for path, data in sorted(design.files.items())]
    return Manifest(
        format=shipped.FORMAT,
        mode=mode,
        name=design.config.name,
        created_at=utc_now(),
        harness=Release(shipped.VERSION, shipped.source_sha256()),
        files=tuple(files),
        commit=commit,
        in_process=in_process,
        amendment=amendment,
    )


def write(root: Path, design: Design, manifest: Manifest) -> str:
    """Make the manifest and its files appear together, and give the manifest's digest."""
    data = seal(to_builtins(manifest))
    files = {**design.files, NAME: data}
    if not design.number:
        files[".gitattributes"] = GIT_ATTRIBUTES
    target, scratch = root / folder_of(design.number), root / temporary_name()
    try:
        for name, content in files.items():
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


def read(root: Path, number: int) -> tuple[Manifest, str, dict[str, bytes]]:
    """A manifest, its digest and its files, each one verified."""
    folder = folder_of(number)
    name = f"{folder}/{NAME}"
    present = _list_files(root, folder)
    data = read_recorded(root, name)
    manifest = _parse(unseal(data, name), name)
    files = {}
    for entry in manifest.files:
        if not is_inside(entry.path):
            raise VerificationError(f"{name}: {entry.path!r} is not a path inside the record")
        files[entry.path] = read_recorded(root, f"{folder}/{entry.path}")
        check_digest(files[entry.path], entry.sha256, f"{folder}/{entry.path}")
    for extra in sorted(present - files.keys() - {NAME, ".gitattributes"}):
        raise VerificationError(f"{folder}/{extra}: the manifest does not list it")
    return manifest, sha256(data), files


def _parse(value: dict[str, Any], name: str) -> Manifest:
    if value.get("format") != shipped.FORMAT:
        raise VerificationError(
            f"{name}: its format is {value.get('format')!r}, which this release cannot read; "
            "upgrade trial-harness"
        )
    try:
        return load(Manifest, value, name)
    except InputError as error:
        raise VerificationError(str(error)) from None


def _list_files(root: Path, folder: str) -> set[str]:
    found, waiting = set(), [""]
    while waiting:
        prefix = waiting.pop()
        if os.path.islink(path := root / folder / prefix) or not path.is_dir():
            raise VerificationError(f"{folder}/{prefix}: it is not a plain folder")
        for entry in os.scandir(path):
            name = prefix + entry.name
            if is_litter(entry.name) or (folder, name) == (FROZEN, AMENDMENTS):
                continue
            if entry.is_dir():
                waiting.append(f"{name}/")
            else:
                found.add(name)
    return found
