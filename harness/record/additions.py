"""Facts that arrive after an attempt, such as new grades or a person's verdicts.

Each is a sealed file of its own beside the attempts, so nothing recorded ever changes.
"""

from dataclasses import dataclass

from harness.canonical import Json, sha256
from harness.errors import VerificationError
from harness.files import (
    list_folder,
    make_top_folder,
    publish,
    read_recorded,
    seal,
    sync_folder,
    unseal,
)
from harness.record.attempt import ATTEMPTS
from harness.shipped import FORMAT
from harness.study.frozen import Frozen
from harness.study.manifest import utc_now

ADDED = "_added"
_FOLDER = f"{ATTEMPTS}/{ADDED}"


@dataclass(frozen=True)
class Addition:
    kind: str
    name: str
    sha256: str
    manifest_sha256: str
    content: Json

    @property
    def path(self) -> str:
        return f"{_FOLDER}/{self.kind}/{self.name}.json"


def add(frozen: Frozen, kind: str, content: Json, name: str | None = None) -> Addition:
    """Record a fact under the kind's next number, or under `name`, which must be new."""
    make_top_folder(frozen.root / ATTEMPTS)
    folder = frozen.root / _FOLDER / kind
    folder.mkdir(parents=True, exist_ok=True)
    sync_folder(folder.parent)
    sync_folder(folder.parent.parent)
    head = {"format": FORMAT, "kind": kind, "manifest_sha256": frozen.sha256}
    number = len(list_folder(frozen.root, f"{_FOLDER}/{kind}"))
    while True:
        number += 1
        chosen = name or f"{number:04}"
        data = seal({**head, "name": chosen, "created_at": utc_now(), "content": content})
        try:
            publish(folder, f"{chosen}.json", data)
        except FileExistsError:  # another process took the number
            if name:
                raise
        else:
            return Addition(kind, chosen, sha256(data), frozen.sha256, content)


def kinds(frozen: Frozen) -> list[str]:
    return list_folder(frozen.root, _FOLDER)


def additions(frozen: Frozen, kind: str) -> list[Addition]:
    """Those of one kind, verified, in the order of their names."""
    return [_read(frozen, kind, file) for file in list_folder(frozen.root, f"{_FOLDER}/{kind}")]


def _read(frozen: Frozen, kind: str, file: str) -> Addition:
    path = f"{_FOLDER}/{kind}/{file}"
    data = read_recorded(frozen.root, path)
    value = unseal(data, path)
    if (value.get("kind"), f"{value.get('name')}.json") != (kind, file) or "content" not in value:
        raise VerificationError(f"{path}: it was written under another name")
    if value.get("manifest_sha256") not in frozen.digests:
        raise VerificationError(f"{path}: it names a manifest that this study does not have")
    return Addition(kind, value["name"], sha256(data), value["manifest_sha256"], value["content"])
