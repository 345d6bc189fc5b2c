"""What a sandbox on macOS must be told. No Mac has run this: it follows the vendors' source.

All three sandboxes there are Seatbelt profiles. Seatbelt has no namespaces, matches only real
paths, and grants reading apart from writing. The audit, and not this module, decides whether an
agent may run.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from pathlib import Path

IS_HOST = sys.platform == "darwin"
ROOT = Path("/")
"""Tests put a made-up Mac's folders here."""

_SYSTEM = (
    *("usr", "bin", "sbin", "dev", "etc", "private/etc", "opt/homebrew", "opt/local"),
    # Not all of /System, since /System/Volumes/Data is a second path to every user's files.
    *("System/Library", "System/Cryptexes", "System/Volumes/Preboot/Cryptexes"),
    *("Library/Apple", "Library/Developer", "Library/Frameworks", "Library/Java"),
    *("private/var/select", "private/var/db/timezone"),
)
_CHOSEN_TOOLS = ("private/var/db/xcode_select_link", "private/var/select/developer_dir")
_USUAL_TOOLS = ("Applications/Xcode.app/Contents/Developer", "Library/Developer/CommandLineTools")
_BY_PATH = 1  # SANDBOX_FILTER_PATH


def shared_temporary_folders() -> list[Path]:
    """Return those that Codex opens to every command, unless its profile denies them by name."""
    return [ROOT / "private/tmp", ROOT / "private/var/tmp"] if IS_HOST else []


def place_for_workspaces() -> Path:
    """The user's own temporary folder has too long a path for the sockets that a sandbox makes."""
    return ROOT / "Users/Shared"


def system_folders() -> list[Path]:
    """Return the folders that programs need, with the whole of an Xcode that is in use."""
    folders = [ROOT / name for name in _SYSTEM]
    if tools := _developer_tools():
        folders.append(next((each for each in tools.parents if each.suffix == ".app"), tools))
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def system_path() -> list[str]:
    """Return what must come before /usr/bin on PATH.

    There, `git` and `python3` only look for the developer tools, by a link and a cache that a
    sandbox does not let them use.
    """
    folders = [ROOT / "opt/homebrew/bin", ROOT / "usr/local/bin"]
    if tools := _developer_tools():
        folders.append(tools / "usr/bin")
    return [str(folder) for folder in folders if folder.is_dir()]


def _developer_tools() -> Path | None:
    folders = (ROOT / name for name in (*_CHOSEN_TOOLS, *_USUAL_TOOLS))
    return next((folder.resolve() for folder in folders if (folder / "usr/bin").is_dir()), None)


def may_read(pid: int, path: Path) -> bool | None:
    """Ask the kernel whether a process's sandbox, if it has one, lets it read a path.

    Return None if there is no answer.
    """
    try:
        return {0: True, 1: False}.get(_sandbox_check()(pid, bytes(path)))
    except (AttributeError, ValueError):  # Apple has taken the call away, and the audit will refuse
        return None


@functools.cache
def _sandbox_check() -> Callable[[int, bytes], int]:
    system = ctypes.CDLL(None)
    # The path is a variadic argument, which on Apple's processors must not be declared.
    system.sandbox_check.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_int]
    kind = _BY_PATH | ctypes.c_int.in_dll(system, "SANDBOX_CHECK_NO_REPORT").value
    return lambda pid, path: int(system.sandbox_check(pid, b"file-read-data", kind, path))
