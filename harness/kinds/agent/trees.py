"""A folder's files as a value, and the archive in which a freeze keeps many such folders.

Tasks from one repository share nearly all their files, and the rest are near copies. So the archive
holds each content once, named by its digest, and compresses the versions of a file side by side.
It is a plain `.tar.zst`. A tree is one more member: a JSON object of `path: [mode, digest]`.
"""

import functools
import io
import json
import os
import posixpath
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from harness.canonical import compact, sha256
from harness.errors import InputError, VerificationError
from harness.files import MAX_FILE_BYTES, read_plain, write_all
from harness.study.inputs import is_inside

PLAIN, RUNNABLE, LINK = "100644", "100755", "120000"  # as Git writes them
MOST_CONTENTS, MOST_ARCHIVE_BYTES = 250_000, 1 << 30
_PIECE_BYTES = 1 << 20
FULL_FILES, FULL_BYTES = 200_000, 2 << 30
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"}
)
INSTALLED = ("node_modules", ".venv")


class File(NamedTuple):
    mode: str
    data: bytes
    """Of a link, where it leads."""


Tree = dict[str, File]


def is_in_lfs(file: File) -> bool:
    """Say whether a file is only Git LFS's pointer to its content."""
    return file.data.startswith(b"version https://git-lfs.github.com/spec/")


def parents(path: str) -> Iterator[str]:
    """Innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern fits the path or a folder above it. One with no `/` fits at any depth."""
    for pattern in (each.rstrip("/") for each in patterns):
        names = (path, *parents(path)) if "/" in pattern else path.split("/")
        if any(fnmatchcase(name, pattern.lstrip("/")) for name in names):
            return True
    return False


def overlaid(base: Mapping[str, File], top: Mapping[str, File]) -> Tree:
    """As if `top` were copied over `base`. A file may take a folder's place, or the reverse."""
    folders = {folder for path in top for folder in parents(path)}
    kept = {
        path: file
        for path, file in base.items()
        if path not in folders and top.keys().isdisjoint(parents(path))
    }
    return kept | dict(top)


@functools.lru_cache(maxsize=1 << 16)  # every attempt asks about the same thousands of paths
def is_portable(path: str) -> bool:
    """Whether a path stays inside its folder, and is none of Git's own."""
    return is_inside(path) and ".git" not in path.lower().split("/")


def points_out(path: str, target: str) -> bool:
    """Whether a link or an import at `path`, as it is written, leaves the tree."""
    return resolved(path, target).split("/")[0] in ("", "..")


def resolved(path: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), target))


def walk(
    folder: Path, skip: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[str, os.stat_result]]:
    """All but Git's own files and tools' caches. A folder comes before it is opened."""
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with os.scandir(f"{folder}/{prefix}") as entries:
            for entry in entries:
                path = prefix + entry.name
                if entry.name.lower() == ".git" or entry.name in CACHES or skip(path):
                    continue
                info = entry.stat(follow_symlinks=False)
                yield path, info
                if stat.S_ISDIR(info.st_mode):
                    waiting.append(f"{path}/")


def read_file(folder: Path, path: str, info: os.stat_result) -> File:
    """Raises ValueError, with the cause, for what a tree cannot hold."""
    if not is_portable(path):
        raise ValueError("its name has a backslash or an unprintable character")
    full = f"{folder}/{path}"
    if stat.S_ISREG(info.st_mode):
        return File(RUNNABLE if info.st_mode & stat.S_IXUSR else PLAIN, read_plain(full))
    if not stat.S_ISLNK(info.st_mode):
        raise ValueError("it is no regular file")
    target = os.readlink(full)
    followed = Path(os.path.realpath(full))
    if points_out(path, target) or not followed.is_relative_to(folder.resolve()):
        raise ValueError("it is a link out of the workspace")
    return File(LINK, os.fsencode(target))


def write_tree(tree: Mapping[str, File], folder: Path) -> None:
    """Into a folder that has none of its paths. Links come last, so none is ever followed."""
    try:
        _write_files(tree, folder)
    except FileExistsError as error:
        name = os.path.relpath(os.fsdecode(error.filename2 or error.filename), folder)
        raise InputError(
            f"{name} cannot be written, as it is already there. If another name differs from it "
            "only in letter case, use a case-sensitive disk"
        ) from None


def _write_files(tree: Mapping[str, File], folder: Path) -> None:
    for name in sorted({"", *(path.rpartition("/")[0] for path in tree)}):
        os.makedirs(f"{folder}/{name}", exist_ok=True)
    for path, (mode, data) in tree.items():
        if mode != LINK:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            handle = os.open(f"{folder}/{path}", flags, 0o755 if mode == RUNNABLE else 0o644)
            try:
                write_all(handle, data)
            finally:
                os.close(handle)
    for path, (mode, data) in tree.items():
        if mode == LINK:
            os.symlink(data, os.fsencode(f"{folder}/{path}"))


class Size(NamedTuple):
    files: int = 0
    bytes: int = 0


def _growing_sizes(*folders: Path) -> Iterator[Size]:
    """Yield the total after each entry. One that goes while it is being counted is passed over."""
    count = size = 0
    waiting = list(map(str, folders))
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                count += 1
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                else:
                    size += entry.stat(follow_symlinks=False).st_size
                yield Size(count, size)


def size_of(*folders: Path) -> Size:
    return max(_growing_sizes(*folders), default=Size())


def is_full(folder: Path, given: Size | None = None) -> bool:
    """Say whether a workspace is past its limits. It may be asked while the agent is at work.

    What it was `given`, such as installed packages, does not count.
    """
    files, size = given or Size()
    sizes = _growing_sizes(folder)
    return any(each.files > FULL_FILES + files or each.bytes > FULL_BYTES + size for each in sizes)


def _listing(tree: Mapping[str, File]) -> bytes:
    return compact({path: (mode, sha256(data)) for path, (mode, data) in tree.items()})


def digest(tree: Mapping[str, File]) -> str:
    return sha256(_listing(tree))


class Archive:
    """Trees, and lists of names, by their digests."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._first_paths: dict[str, str] = {}
        self._size = 0

    def add(self, tree: Mapping[str, File]) -> str:
        listed = {path: (mode, self._keep(path, data)) for path, (mode, data) in tree.items()}
        return self._keep("", compact(listed))

    def add_list(self, names: Iterable[str]) -> str:
        return self._keep("", compact(list(names)))

    def names(self, name: str) -> tuple[str, ...]:
        if name not in self._contents:
            raise VerificationError(f"the frozen tasks have no list {name}")
        return tuple(json.loads(self._contents[name]))

    def _keep(self, path: str, data: bytes) -> str:
        if (name := sha256(data)) not in self._contents:
            self._contents[name], self._first_paths[name] = data, path
            self._size += len(data)
            if self._size > MOST_ARCHIVE_BYTES or len(self._contents) > MOST_CONTENTS:
                raise InputError(
                    f"the tasks hold more than {MOST_CONTENTS:,} different files, or more than "
                    "1 GiB of them; remove some"
                )
        return name

    def tree(self, name: str) -> Tree:
        """A study may come from a stranger, so nothing is taken on trust."""
        try:
            listed = json.loads(self._contents[name]).items()
            tree = {path: File(mode, self._contents[each]) for path, (mode, each) in listed}
        except (KeyError, ValueError, TypeError, AttributeError):
            raise VerificationError(f"the frozen tasks have no whole tree {name}") from None
        for path in (path for path in tree if not is_portable(path)):
            raise VerificationError(
                f"the frozen tasks have a file at {path!r}, outside a workspace"
            )
        return tree

    def pack(self) -> bytes:
        import tarfile

        import zstandard

        packed = io.BytesIO()
        options = zstandard.ZstdCompressionParameters.from_level(6, window_log=24)
        compressor = zstandard.ZstdCompressor(compression_params=options)
        with (
            compressor.stream_writer(packed, closefd=False) as stream,
            tarfile.open(fileobj=stream, mode="w|") as tar,
        ):
            for name in sorted(self._contents, key=self._first_paths.__getitem__):
                member = tarfile.TarInfo(name)
                member.size = len(self._contents[name])
                tar.addfile(member, io.BytesIO(self._contents[name]))
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> "Archive":
        archive = cls()
        for _, pieces in members(packed):
            archive._keep("", b"".join(pieces))
        return archive


def members(packed: bytes) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Yield the size of each of an archive's contents, and its bytes in pieces.

    The headers are read one by one, since `tarfile` would load an extended header of any size.
    """
    import tarfile

    import zstandard

    stream = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)

    def read(size: int) -> Iterator[bytes]:
        for start in range(0, size, _PIECE_BYTES):
            wanted = min(size - start, _PIECE_BYTES)
            try:
                piece = stream.read(wanted)
            except zstandard.ZstdError as error:
                raise _cannot_unpack(str(error)) from None
            if len(piece) < wanted:
                raise _cannot_unpack("it is cut short")
            yield piece

    count = total = 0
    while any(header := b"".join(read(tarfile.BLOCKSIZE))):
        try:
            member = tarfile.TarInfo.frombuf(header, "ascii", "replace")
        except tarfile.TarError as error:
            raise _cannot_unpack(str(error)) from None
        if member.type != tarfile.REGTYPE or not 0 <= member.size <= MAX_FILE_BYTES:
            raise _cannot_unpack(f"it holds what is no file of up to {MAX_FILE_BYTES >> 20} MiB")
        count, total = count + 1, total + member.size
        if count > MOST_CONTENTS or total > MOST_ARCHIVE_BYTES:
            raise _cannot_unpack(f"it holds more than {MOST_CONTENTS:,} files or 1 GiB")
        yield member.size, (pieces := read(member.size))
        for _ in chain(pieces, read(-member.size % tarfile.BLOCKSIZE)):
            pass  # The caller need not read a content, but the stream must get past it.


def _cannot_unpack(why: str) -> VerificationError:
    return VerificationError(f"the frozen tasks cannot be unpacked: {why}")
