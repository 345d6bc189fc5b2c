"""Files that are written once, read warily, and carry a digest of their own content."""

import contextlib
import errno
import fcntl
import hashlib
import json
import os
import re
import stat
from pathlib import Path
from typing import TypeVar

import msgspec
import orjson

from harness.canonical import Json, pretty
from harness.errors import VerificationError

T = TypeVar("T")

MAX_FILE_BYTES = 256 * 1024 * 1024

GIT_FILES = {
    ".gitattributes": b"# Digests cover these files byte for byte: convert nothing.\n"
    b"* -text -ident\n",
    ".gitignore": b"# All of the record belongs in git, whatever a folder above ignores.\n!*\n"
    b".DS_Store\n.tmp-*\n",
}
"""Each of the record's three folders holds these."""

_TEMPORARY = ".tmp-"
_LITTER = re.compile(
    r"\.DS_Store|\._.*|Icon\r|\.directory|(eh)?[Tt]humbs\.db|[Dd]esktop\.ini|.*:Zone\.Identifier"
    r"|\..*\.sw[a-p]|.*~|\.?#.*|~\$.*|\.~lock\..*|\.nfs.*|\.fuse_hidden.*"
    rf"|__pycache__|\.ipynb_checkpoints|\.gitkeep|{re.escape(_TEMPORARY)}.*"
)
_SEAL_HEAD = b'{\n  "seal": "'
_SEAL_END = len(_SEAL_HEAD) + 64
_BODY = _SEAL_END + len(b'",\n')


def is_litter(name: str) -> bool:
    """Whether a name is left by a system, an editor or a killed writer, and is not recorded."""
    return _LITTER.fullmatch(name) is not None


def temporary_name() -> str:
    return _TEMPORARY + os.urandom(8).hex()


def open_plain(path: str | Path, folder: int | None = None) -> tuple[int, int]:
    """A regular file's handle and size, optionally within an open folder. Raises OSError if not.

    A study may come from a stranger, so a link is not followed and a FIFO cannot block.
    """
    try:
        handle = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OSError(errno.ELOOP, "it is a link, not a file", path) from None
        raise
    try:
        info = os.fstat(handle)
        if not stat.S_ISREG(info.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file", path)
        if info.st_size > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it is larger than {MAX_FILE_BYTES >> 20} MiB", path)
    except OSError:
        os.close(handle)
        raise
    return handle, info.st_size


def read_plain(path: str | Path, folder: int | None = None) -> bytes:
    handle, size = open_plain(path, folder)
    try:
        data = os.read(handle, size)
        while len(data) < size and (more := os.read(handle, size - len(data))):
            data += more
        return data
    finally:
        os.close(handle)


def read_recorded(root: Path, name: str) -> bytes:
    try:
        return read_plain(root / name)
    except OSError as error:
        raise VerificationError(f"{name}: {error.strerror}") from None


def digest_of(path: str | Path) -> str:
    """Of a regular file, with no more than a piece of it in memory."""
    with open(open_plain(path)[0], "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_folder(root: Path, name: str) -> list[str]:
    """The names in a folder of the record, sorted and without litter; none if it is absent."""
    path = root / name
    try:
        if path.is_symlink():
            raise VerificationError(f"{name}: it is a link, not a folder")
        # A case may be called desktop.ini, and its folder is then no litter.
        return sorted(
            entry
            for entry in os.listdir(path)
            if not is_litter(entry) or (entry[0].isalnum() and (path / entry).is_dir())
        )
    except FileNotFoundError:
        return []
    except OSError as error:
        raise VerificationError(f"{name}: {error.strerror}") from None


def numbered_folders(root: Path, name: str, digits: int) -> list[str]:
    """The paths of 01, 02 and so on. Whatever else is there is named, rather than miscounted."""
    found = list_folder(root, name)
    for entry in found:
        if not re.fullmatch(rf"[0-9]{{{digits}}}|[1-9][0-9]{{{digits},}}", entry):
            raise stray(f"{name}/{entry}")
    return [f"{name}/{number:0{digits}}" for number in range(1, len(found) + 1)]


def stray(name: str) -> VerificationError:
    return VerificationError(f"{name}: it is not part of the record; move it away")


def sync(handle: int) -> None:
    """On macOS, fsync leaves the data in the drive's own cache."""
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        with contextlib.suppress(OSError):  # not on every kind of disk
            fcntl.fcntl(handle, full)
            return
    os.fsync(handle)


def write_all(handle: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(handle, rest) :]


def write_synced(path: str | Path, data: bytes) -> None:
    handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    try:
        write_all(handle, data)
        sync(handle)
    finally:
        os.close(handle)


def sync_folder(path: str | Path) -> None:
    handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        sync(handle)
    finally:
        os.close(handle)


def link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
            raise
        cause = (
            "this disk has no hard links, which keep a record from being overwritten (exFAT and "
            "some shared folders lack them); move the study to another disk"
        )
        raise OSError(error.errno, cause, os.fspath(target)) from None


def publish(folder: str | Path, name: str, data: bytes) -> None:
    """Make a file appear whole or not at all. Raises FileExistsError rather than replace one."""
    temporary = f"{folder}/{temporary_name()}"
    try:
        write_synced(temporary, data)
        link(temporary, f"{folder}/{name}")
    finally:
        with contextlib.suppress(OSError):  # it is litter, and must not hide the first error
            os.unlink(temporary)
    sync_folder(folder)


def make_top_folder(path: Path) -> None:
    """Create `attempts/` or `ledger/` if need be, such that git takes it whole and unaltered."""
    for name, data in GIT_FILES.items():
        if not (path / name).exists():
            path.mkdir(exist_ok=True)
            with contextlib.suppress(FileExistsError):  # another runner was first
                publish(path, name, data)
                sync_folder(path.parent)


def check_git_files(root: Path, folder: str) -> None:
    for file, data in GIT_FILES.items():
        # Archives and uploads often drop dot files, and nothing rests on these.
        if (
            os.path.lexists(root / (name := f"{folder}/{file}"))
            and read_recorded(root, name) != data
        ):
            raise VerificationError(f"{name}: changed since it was written")


def seal(value: Json) -> bytes:
    """JSON whose second line is the SHA-256 of all the lines after it."""
    body = memoryview(pretty(value))[len(b"{\n") :]
    return b"".join((_SEAL_HEAD, hashlib.sha256(body).hexdigest().encode(), b'",\n', body))


def is_sealed(data: bytes) -> bool:
    digest = hashlib.sha256(memoryview(data)[_BODY:]).hexdigest().encode()
    return data[:_BODY] == _SEAL_HEAD + digest + b'",\n'


def unseal(data: bytes, name: str) -> Json:
    if not is_sealed(data):
        raise changed(name, line_endings_only=is_sealed(data.replace(b"\r\n", b"\n")))
    try:
        value: Json = orjson.loads(data)
    except orjson.JSONDecodeError:  # a lone surrogate, or a forged seal
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            raise VerificationError(f"{name}: not valid JSON") from None
    del value["seal"]
    return value


def unseal_as(kind: type[T], data: bytes, name: str) -> T:
    """Raises msgspec.ValidationError if it is sealed, but no `kind`."""
    if is_sealed(data):
        with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return msgspec.json.decode(data, type=kind)
    return msgspec.convert(unseal(data, name), kind)


def check_digest(data: bytes, expected: str, name: str) -> None:
    if hashlib.sha256(data).hexdigest() != expected:
        unix = data.replace(b"\r\n", b"\n")
        either = (unix, unix.replace(b"\n", b"\r\n"))
        raise changed(name, expected in (hashlib.sha256(form).hexdigest() for form in either))


def changed(name: str, line_endings_only: bool) -> VerificationError:
    if line_endings_only:
        return VerificationError(
            f"{name}: only its line endings differ from the recorded file. "
            "Check it out again with the record's .gitattributes files in place."
        )
    return VerificationError(f"{name}: changed since it was written")


def same_but_for_line_endings(one: bytes, other: bytes) -> bool:
    return one == other or one.replace(b"\r\n", b"\n") == other.replace(b"\r\n", b"\n")
