"""Writing one attempt: claim its folder, mark the start, and publish the receipt last."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.canonical import Json, sha256
from harness.errors import RefusedError
from harness.files import make_top_folder, publish, seal, sync_folder
from harness.record.attempt import ATTEMPTS, RECEIPT, STARTED, Attempt, from_receipt
from harness.record.record import try_lock


class TakenError(RefusedError):
    """Another process has made this attempt, or is making one at the same trial."""


class Claim:
    """`start` and `finish` wait for the disk, and a sweep lets them block its event loop.

    No cancellation can then come between two writes. A thread would cost more CPU than the writes
    themselves, and a CLI's output waits safely in a file.
    """

    def __init__(self, root: Path, provider: str, trial: str, name: str) -> None:
        self._root, self._place = root, {"provider": provider, "trial": trial, "attempt": name}
        self._trial = f"{root}/{ATTEMPTS}/{provider}/{trial}"
        self._folder = f"{self._trial}/{name}"
        self._label = f"{provider}/{trial}/{name}"
        self._lock: int | None = None
        self._started: Json = {}
        self._digests: dict[str, str] = {}

    def start(self, facts: Json, still_due: Callable[[], bool]) -> None:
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
        self._started = self._place | facts
        try:
            self._publish(STARTED, seal(self._started))
        except OSError:
            if not os.listdir(self._folder):
                os.rmdir(self._folder)  # no call was made, so no attempt is used
            raise
        os.fsync(self._lock)
        sync_folder(provider)

    def finish(self, facts: Json, files: Mapping[str, bytes]) -> Attempt:
        for name, data in files.items():
            self._publish(name, data)
        receipt = {**self._started, **facts, "files": self._digests}
        data = seal(receipt)
        publish(self._folder, RECEIPT, data)
        return from_receipt(str(self._root), receipt, sha256(data))

    def _publish(self, name: str, data: bytes) -> None:
        publish(self._folder, name, data)
        self._digests[name] = sha256(data)

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)


@contextmanager
def claiming(root: Path, provider: str, trial: str, name: str) -> Iterator[Claim]:
    claim = Claim(root, provider, trial, name)
    try:
        yield claim
    finally:
        claim.release()
