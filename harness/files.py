"""Files that are written once, read warily, and carry a digest of their own content."""

import contextlib
import errno
import hashlib
import json
import os
import stat
from pathlib import Path
from typing import TypeVar

import msgspec
import orjson

from harness.canonical import Json, pretty
from harness.errors import VerificationError

T = TypeVar("T")

MAX_FILE_BYTES = 256 * 1024 * 1024

GIT_ATTRIBUTES = b"# Digests cover these files byte for byte: convert nothing.\n* -text -ident\n"

_TEMPORARY = ".tmp-"
_SEAL_HEAD = b'{\n  "seal": "'
_SEAL_END = len(_SEAL_HEAD) + 64
_BODY = _SEAL_END + len(b'",\n')


def is_litter(name: str) -> bool:
    """Whether a name is left by a file manager or a killed writer, and no part of the record."""
    return name in (".DS_Store", ".gitkeep") or name.startswith((_TEMPORARY, "._"))


def temporary_name() -> str:
    return _TEMPORARY + os.urandom(8).hex()


def read_plain(path: str | Path, folder: int | None = None) -> bytes:
    """Read a regular file, optionally within an open folder. Raises OSError on anything else.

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
        data = os.read(handle, info.st_size)
        while len(data) < info.st_size and (more := os.read(handle, info.st_size - len(data))):
            data += more
        return data
    finally:
        os.close(handle)


def read_recorded(root: Path, name: str) -> bytes:
    try:
        return read_plain(root / name)
    except OSError as error:
        raise VerificationError(f"{name}: {error.strerror}") from None


def list_folder(root: Path, name: str) -> list[str]:
    """The names in a folder of the record, sorted and without litter; none if it is absent."""
    path = root / name
    try:
        if path.is_symlink():
            raise VerificationError(f"{name}: it is a link, not a folder")
        return sorted(entry for entry in os.listdir(path) if not is_litter(entry))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise VerificationError(f"{name}: {error.strerror}") from None


def write_synced(path: str | Path, data: bytes) -> None:
    handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(handle, rest) :]
        os.fsync(handle)
    finally:
        os.close(handle)


def sync_folder(path: str | Path) -> None:
    handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def publish(folder: str | Path, name: str, data: bytes) -> None:
    """Make a file appear whole or not at all. Raises FileExistsError rather than replace one."""
    temporary = f"{folder}/{temporary_name()}"
    try:
        write_synced(temporary, data)
        os.link(temporary, f"{folder}/{name}")
    finally:
        with contextlib.suppress(OSError):  # it is litter, and must not hide the first error
            os.unlink(temporary)
    sync_folder(folder)


def make_top_folder(path: Path) -> None:
    """Create `attempts/` or `ledger/` if need be, protected from git's line-ending conversion."""
    if (path / ".gitattributes").exists():
        return
    path.mkdir(exist_ok=True)
    try:
        publish(path, ".gitattributes", GIT_ATTRIBUTES)
    except FileExistsError:
        return  # another runner was first
    sync_folder(path.parent)


def check_git_attributes(root: Path, folder: str) -> None:
    name = f"{folder}/.gitattributes"
    # Archives and uploads often drop dot files, and nothing rests on this one.
    if os.path.lexists(root / name) and read_recorded(root, name) != GIT_ATTRIBUTES:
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
