"""One attempt's folder, read and verified."""

import hashlib
import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import ValidationError, convert

from harness import formats
from harness.canonical import Json
from harness.errors import VerificationError
from harness.files import check_digest, is_litter, read_plain, unseal_as
from harness.record.receipt import Receipt, Started, Ungraded
from harness.record.status import COUNTS, Status
from harness.record.transcript import Transcript
from harness.study.grade import Grades, Mark, marks
from harness.study.tries import TRIES, logged_attempts

ATTEMPTS = "attempts"
STARTED, RECEIPT = "started.json", "receipt.json"
ANSWER, TRANSCRIPT = "answer.json", "transcript.json"
CHANGES = "changes.diff"
PRODUCTS = (TRANSCRIPT, CHANGES)
"""What a call may leave for its checks, besides the answer."""
UNGRADED = "ungraded.json"
"""A sound answer that awaits its checks. It stays only if they failed or were interrupted."""
MOST_ATTEMPTS = 99
"""At one trial, since an attempt's name has two digits."""


def attempt_name(number: int) -> str:
    return f"attempt-{number:02}"


@dataclass(slots=True)
class Attempt:
    """The part of a receipt that figures are made from. The rest is read again on demand."""

    root: str
    provider: str
    trial: str
    name: str
    status: Status = Status.INTERRUPTED
    receipt_sha256: str | None = None
    manifest_sha256: str | None = None
    inputs_sha256: str | None = None
    model: str | None = None
    client_version: str | None = None
    checks: Mapping[str, Mark] = field(default_factory=dict)
    """The marks that figures use: the receipt's, but for any that are `regraded`."""
    outcome: str | None = None
    flags: tuple[str, ...] = ()
    turns: int | None = None
    words: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_microusd: int | None = None
    elapsed_ms: int | None = None
    finished_at: str | None = None
    loose_files: Mapping[str, str] | None = None
    """Without a receipt: the digest of each file that is there."""
    regraded: Grades | None = None
    """The grades that newer built-in checks gave it, where they differ from the receipt's."""

    @property
    def path(self) -> str:
        return f"{ATTEMPTS}/{self.provider}/{self.trial}/{self.name}"

    @property
    def counts(self) -> bool:
        return self.status in COUNTS

    @property
    def tokens(self) -> int | None:
        """Its input and output tokens together, or None unless both were reported."""
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens

    @property
    def passed(self) -> bool:
        """Accepted, with no check failed and no score of 0."""
        return self.status is Status.ACCEPTED and False not in self.checks.values()

    def read(self, name: str) -> bytes | None:
        try:
            return read_plain(f"{self.root}/{self.path}/{name}")
        except FileNotFoundError:
            return None

    def _json(self, name: str) -> Json | None:
        data = self.read(name)
        return None if data is None else json.loads(data)

    def receipt(self) -> Receipt | None:
        value = self._json(RECEIPT)
        return None if value is None else convert(value, Receipt)

    def grades(self) -> Grades:
        """Return the grades behind `checks`, with their details."""
        receipt = self.receipt()
        return (receipt.grades if receipt else {}) | (self.regraded or {})

    def original_marks(self) -> Mapping[str, Mark]:
        """Return the marks in the receipt, which are those that the ledger lists."""
        receipt = self.receipt() if self.regraded else None
        return marks(receipt.grades) if receipt else self.checks

    def answer(self) -> Json | None:
        """`text`, and `value` where there is a schema. Only an accepted attempt has one."""
        return self._json(ANSWER) if self.status is Status.ACCEPTED else None

    def ungraded(self) -> Ungraded | None:
        """Its answer, if that was paid for and never graded."""
        if self.status not in (Status.HARNESS_ERROR, Status.INTERRUPTED):
            return None
        try:
            if (saved := self._json(UNGRADED)) is None:
                return None
            return convert(formats.ungraded_answer(saved, self._json(RECEIPT)), Ungraded)
        except (ValueError, TypeError, ValidationError):
            return None

    def products(self) -> dict[str, bytes]:
        return {name: data for name in PRODUCTS if (data := self.read(name)) is not None}

    def changes(self) -> str | None:
        """An agent's diff, for people to read."""
        data = self.read(CHANGES) if self.receipt_sha256 else None
        return None if data is None else data.decode(errors="replace")

    def transcript(self) -> Transcript | None:
        try:
            value = self._json(TRANSCRIPT) if self.receipt_sha256 else None
            return None if value is None else convert(value, Transcript)
        except (ValueError, ValidationError):
            raise VerificationError(
                f"{self.path}/{TRANSCRIPT}: it is not in the record's format"
            ) from None


def result_of(attempts: Iterable[Attempt]) -> Attempt | None:
    """A trial's result is its first attempt that counts, whatever came after."""
    for attempt in attempts:
        if attempt.status in COUNTS:
            return attempt
    return None


def _shared(text: Any) -> Any:
    """One copy of a value that 100,000 receipts repeat."""
    return text and sys.intern(text)


def from_receipt(root: str, receipt: Receipt, digest: str) -> Attempt:
    return Attempt(
        root,
        _shared(receipt.provider),
        receipt.trial,
        _shared(receipt.attempt),
        receipt.status,
        digest,
        _shared(receipt.manifest_sha256),
        receipt.inputs_sha256,
        _shared(receipt.model),
        _shared(receipt.client.version),
        marks(receipt.grades),
        receipt.outcome,
        receipt.flags,
        receipt.turns,
        receipt.words,
        receipt.usage.input_tokens,
        receipt.usage.output_tokens,
        receipt.usage.cost_microusd,
        receipt.timings.elapsed_ms,
        receipt.timings.finished_at,
    )


def read_attempt(
    root: str, provider: str, trial: str, name: str, manifests: Collection[str] | None
) -> Attempt:
    """Raises VerificationError, naming the file, unless the folder is as it was written.

    `manifests` are those that it may name. A try was made under none.
    """
    path = f"{ATTEMPTS}/{provider}/{trial}/{name}"
    files = _read_files(root, path)
    place = (provider, trial, name)
    try:
        if RECEIPT not in files:
            return _unfinished(Attempt(root, *place), files, manifests)
        data = files.pop(RECEIPT)
        receipt = unseal_as(Receipt, data, f"{path}/{RECEIPT}")
        _check_place(receipt, place, manifests, f"{path}/{RECEIPT}")
        _check_files(receipt.files, files, path)
        return from_receipt(root, receipt, hashlib.sha256(data).hexdigest())
    except (KeyError, ValidationError):
        raise VerificationError(f"{path}: its files are not in the record's format") from None


def _read_files(root: str, path: str) -> dict[str, bytes]:
    files, name = {}, ""
    try:
        folder = os.open(f"{root}/{path}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            for name in os.listdir(folder):
                if not is_litter(name):
                    files[name] = read_plain(name, folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise VerificationError(f"{path}/{name}: {error.strerror}") from None
    return files


def _check_place(
    value: Started, place: object, manifests: Collection[str] | None, name: str
) -> None:
    if (value.provider, value.trial, value.attempt) != place:
        raise VerificationError(f"{name}: it was written for another attempt")
    if manifests is not None and value.manifest_sha256 not in manifests:
        raise VerificationError(f"{name}: it names a manifest that this study does not have")


def _check_files(listed: Mapping[str, str], files: dict[str, bytes], path: str) -> None:
    for name, digest in listed.items():
        if name not in files:
            raise VerificationError(f"{path}/{name}: it is missing")
        check_digest(files.pop(name), digest, f"{path}/{name}")
    for name in files:
        raise VerificationError(f"{path}/{name}: the receipt does not list it; move it away")


def _unfinished(
    attempt: Attempt, files: dict[str, bytes], manifests: Collection[str] | None
) -> Attempt:
    for name in files.keys() - {STARTED, ANSWER, UNGRADED, *PRODUCTS}:
        raise VerificationError(
            f"{attempt.path}/{name}: it is not part of an attempt; move it away"
        )
    if files:
        name = f"{attempt.path}/{STARTED}"
        if STARTED not in files:
            raise VerificationError(f"{name}: it is missing")
        started = unseal_as(Started, files[STARTED], name)
        _check_place(started, (attempt.provider, attempt.trial, attempt.name), manifests, name)
        attempt.manifest_sha256 = started.manifest_sha256
    attempt.loose_files = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    return attempt


def tried_attempts(root: Path) -> Iterator[Attempt]:
    """Those of earlier tries, which may know that a plan is used up. No figure rests on them."""
    with suppress(VerificationError):
        for name, provider, trial, attempt in logged_attempts(root):
            with suppress(VerificationError):
                yield read_attempt(f"{root}/{TRIES}/{name}", provider, trial, attempt, None)
