"""Writing one attempt: claim its folder, mark the start, and publish the receipt last."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from harness.canonical import sha256
from harness.errors import RefusedError
from harness.files import make_top_folder, publish, seal, sync, sync_folder
from harness.record.attempt import (
    ATTEMPTS,
    RECEIPT,
    STARTED,
    UNGRADED,
    Attempt,
    from_receipt,
)
from harness.record.receipt import Receipt, Started
from harness.record.record import try_lock
from harness.record.status import COUNTS


class TakenError(RefusedError):
    """Another process has made this attempt, or is making one at the same trial."""


class Claim:
    """Its methods wait for the disk, and a sweep lets them block its event loop.

    No cancellation can then come between two writes. A thread would cost more CPU than the writes
    themselves, and a CLI's output waits safely in a file.
    """

    def __init__(self, root: Path, started: Started) -> None:
        provider, trial, name = started.provider, started.trial, started.attempt
        self._root, self.started = root, started
        self._trial = f"{root}/{ATTEMPTS}/{provider}/{trial}"
        self._folder = f"{self._trial}/{name}"
        self._label = f"{provider}/{trial}/{name}"
        self._lock: int | None = None
        self._digests: dict[str, str] = {}

    def start(self, still_due: Callable[[], bool]) -> None:
        """Take the attempt, durably. Only after this may its process start.

        `still_due` is asked once no other process can be at work on the trial.
        """
        provider = os.path.dirname(self._trial)
        if not os.path.isdir(provider):
            make_top_folder(self._root / ATTEMPTS)
            os.makedirs(provider, exist_ok=True)
            sync_folder(self._root / ATTEMPTS)
        with suppress(FileExistsError):
            os.mkdir(self._trial)
        # Held to the end, so that nobody mistakes a running attempt for a lost one and redoes it.
        self._lock = try_lock(self._trial)
        if self._lock is None:
            raise TakenError(f"{self._label}: another process is at work on this trial")
        if not still_due():
            raise TakenError(f"{self._label}: another process has just attempted this trial")
        try:
            os.mkdir(self._folder)
        except FileExistsError:
            raise TakenError(f"{self._label}: this attempt has been made already") from None
        try:
            self.keep(STARTED, seal(to_builtins(self.started)))
        except OSError:
            if not os.listdir(self._folder):
                os.rmdir(self._folder)  # no call was made, so no attempt is used
            raise
        sync(self._lock)
        sync_folder(provider)

    def keep(self, name: str, data: bytes) -> None:
        publish(self._folder, name, data)
        self._digests[name] = sha256(data)

    def finish(self, receipt: Receipt) -> Attempt:
        if receipt.status in COUNTS and UNGRADED in self._digests:
            del self._digests[UNGRADED]
            os.unlink(f"{self._folder}/{UNGRADED}")  # no receipt or ledger has listed it yet
        receipt = replace(receipt, files=self._digests)
        data = seal(to_builtins(receipt))
        publish(self._folder, RECEIPT, data)
        return from_receipt(str(self._root), receipt, sha256(data))

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)


@contextmanager
def claiming(root: Path, started: Started) -> Iterator[Claim]:
    claim = Claim(root, started)
    try:
        yield claim
    finally:
        claim.release()
