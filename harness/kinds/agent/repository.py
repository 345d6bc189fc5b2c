"""The Git repository that an agent starts in: one commit, written straight to Git's own files.

Every attempt needs a new one. For 2,000 files, Git's commands take three times as long as this, and
longer than all else that the harness adds to an attempt. Git documents the three files in
`gitformat-pack` and `gitformat-index`, and a test has Git itself check them.
"""

import hashlib
import os
import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path

from harness.kinds.agent import git
from harness.kinds.agent.trees import File, parents

_TYPES = {b"commit": 1, b"tree": 2, b"blob": 3}
_FOLDER = "40000"


def start(folder: Path, files: Mapping[str, File], unlisted: Iterable[str] = ()) -> None:
    """Commit the `files` that `folder` already holds. `unlisted` are as in a .gitignore."""
    git.init(folder, unlisted)
    pack = _Pack()
    blobs = {path: (mode, pack.add(b"blob", data)) for path, (mode, data) in files.items()}
    tree = _add_trees(pack, blobs).hex().encode()
    text = b"tree %b\nauthor %b\ncommitter %b\n\nStart\n" % (tree, git.AUTHOR, git.AUTHOR)
    (folder / ".git/refs/heads" / git.BRANCH).write_text(pack.add(b"commit", text).hex() + "\n")
    pack.write(folder / ".git/objects/pack")
    (folder / ".git/index").write_bytes(_index(folder, blobs))


class _Pack:
    def __init__(self) -> None:
        self._packed: dict[bytes, bytes] = {}

    def add(self, kind: bytes, data: bytes) -> bytes:
        """Gives the object's id."""
        name = _sha1(b"%b %d\0%b" % (kind, len(data), data))
        # Its type and size, in bytes whose top bit says that another follows.
        head, rest = bytearray([_TYPES[kind] << 4 | len(data) & 15]), len(data) >> 4
        while rest:
            head[-1] |= 128
            head.append(rest & 127)
            rest >>= 7
        stored = zlib.compressobj(level=0, memLevel=1)  # the default's buffers cost more than this
        self._packed[name] = bytes(head) + stored.compress(data) + stored.flush()
        return name

    def write(self, folder: Path) -> None:
        names = sorted(self._packed)
        objects = [self._packed[name] for name in names]
        pack = _signed(b"PACK", _numbers(2, len(names)), *objects)
        offsets = accumulate(map(len, objects[:-1]), initial=12)  # the header has 12 bytes
        first_bytes = [name[0] for name in names]
        up_to = (bisect_right(first_bytes, byte) for byte in range(256))
        places = _numbers(*map(zlib.crc32, objects), *offsets)
        listing = _signed(b"\xfftOc", _numbers(2, *up_to), *names, places, pack[-20:])
        (folder / f"pack-{pack[-20:].hex()}.pack").write_bytes(pack)
        (folder / f"pack-{pack[-20:].hex()}.idx").write_bytes(listing)


def _add_trees(pack: _Pack, blobs: Mapping[str, tuple[str, bytes]]) -> bytes:
    """One for each folder, the deepest first. Gives the id of the outermost."""
    held: dict[str, dict[bytes, bytes]] = {"": {}}
    held |= {folder: {} for path in blobs for folder in parents(path)}

    def enter(path: str, mode: str, object_id: bytes) -> None:
        folder, _, name = path.rpartition("/")
        order = os.fsencode(f"{name}/" if mode == _FOLDER else name)
        held[folder][order] = os.fsencode(f"{mode} {name}\0") + object_id

    def tree(folder: str) -> bytes:
        return pack.add(b"tree", b"".join(entry for _, entry in sorted(held[folder].items())))

    for path, blob in blobs.items():
        enter(path, *blob)
    for folder in sorted(filter(None, held), key=len, reverse=True):
        enter(folder, _FOLDER, tree(folder))
    return tree("")


def _index(folder: Path, blobs: Mapping[str, tuple[str, bytes]]) -> bytes:
    """Git reads a file again unless it is older than the index, so each gets the commit's date."""
    entries = []
    for path in sorted(blobs, key=os.fsencode):
        (mode, object_id), name, file = blobs[path], os.fsencode(path), f"{folder}/{path}"
        os.utime(file, (git.DATE, git.DATE), follow_symlinks=False)
        info = os.lstat(file)
        times = *divmod(info.st_ctime_ns, 10**9), git.DATE, 0
        facts = info.st_dev, info.st_ino, int(mode, 8), info.st_uid, info.st_gid, info.st_size
        entry = _numbers(*times, *facts) + object_id + min(len(name), 0xFFF).to_bytes(2) + name
        entries.append(entry + bytes(8 - len(entry) % 8))
    return _signed(b"DIRC", _numbers(2, len(entries)), *entries)


def _numbers(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *[number & 0xFFFF_FFFF for number in numbers])


def _signed(*parts: bytes) -> bytes:
    data = b"".join(parts)
    return data + _sha1(data)


def _sha1(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).digest()
