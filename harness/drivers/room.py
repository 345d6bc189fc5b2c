"""Room in the temporary folder, where an agent works and its tests run.

A disk that fills up is not the agent's fault. So there must be room before a call. Some is also
kept back during it, in a file that is deleted when the rest runs out: the CLI can then finish its
log, and the diff can be made.
"""

import errno
import os
from pathlib import Path

from harness.errors import InputError, RefusedError

NEEDED_BYTES, NEEDED_FILES = 128 << 20, 2000
_RESERVE_BYTES = 16 << 20
_LAST_BYTES, _LAST_FILES = 1 << 20, 20
ADVICE = "Free some space there, or set TMPDIR to a folder on a larger disk"
RAN_OUT = f"the temporary folder's disk filled up. {ADVICE}"


class OutOfRoomError(InputError):
    def __init__(self, message: str = RAN_OUT) -> None:
        super().__init__(message)


def _has_less(folder: Path, size: int, files: int) -> bool:
    """A file system that states no total, of bytes or of files, has no limit on them."""
    disk = os.statvfs(folder)
    few_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < size
    return few_bytes or (disk.f_files > 0 and disk.f_favail < files)


def has_run_out(folder: Path) -> bool:
    return _has_less(folder, _LAST_BYTES, _LAST_FILES)


def is_the_cause_of(error: Exception) -> bool:
    """Go by its words, since it may be Git's. A user's quota is a full disk too."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def refuse_if_cramped(folder: Path) -> None:
    if _has_less(folder, NEEDED_BYTES, NEEDED_FILES):
        raise RefusedError(
            f"{folder}: an agent needs {NEEDED_BYTES >> 20} MiB and {NEEDED_FILES:,} files of free "
            f"space there, besides its task. {ADVICE}."
        )


class Reserve:
    """The room that is kept back in a scratch folder. It goes with that folder."""

    def __init__(self, scratch: Path) -> None:
        refuse_if_cramped(scratch.parent)
        self._file = scratch / "reserve"
        self._file.write_bytes(os.urandom(1 << 20) * (_RESERVE_BYTES >> 20))  # zeros may be packed
        self._was_needed = False

    def look(self) -> bool:
        """Return whether the disk has run out, now or at any earlier time."""
        if not self._was_needed and has_run_out(self._file.parent):
            self.use()
        return self._was_needed

    def use(self) -> None:
        """Note that the disk has run out, and give the room back."""
        self._was_needed = True
        self.release()

    def release(self) -> None:
        self._file.unlink(missing_ok=True)
