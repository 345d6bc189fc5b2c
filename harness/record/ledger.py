"""`ledger/results.json`, the list of everything in the record, and the ledgers before it."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness import formats
from harness.canonical import Json, sha256
from harness.errors import HarnessError, VerificationError
from harness.files import (
    GIT_FILES,
    check_digest,
    check_git_files,
    link,
    list_folder,
    make_top_folder,
    numbered_folders,
    read_recorded,
    seal,
    stray,
    sync_folder,
    temporary_name,
    unseal,
    write_synced,
)
from harness.record.attempt import ATTEMPTS, RECEIPT, Attempt, result_of
from harness.record.record import Record
from harness.record.status import Status

LEDGER = "ledger"
HISTORY = f"{LEDGER}/history"
RESULTS, SUMMARY, PAGE = "results.json", "summary.json", "report.html"


def build_results(record: Record, previous_sha256: str | None) -> bytes:
    """A function of the record's bytes alone: no clock, path, locale or float."""
    frozen = record.frozen
    return seal(
        {
            "format": frozen.design.versions.format,
            "mode": frozen.mode,
            "name": frozen.design.config.name,
            "manifests": frozen.digests,
            "previous_sha256": previous_sha256,
            "attempts": [_row(record, attempt) for attempt in record.every_attempt()],
            "pairs": list(pairs(record)),
            "additions": _additions(record),
        }
    )


def _row(record: Record, attempt: Attempt) -> Json:
    row: Json = {
        "provider": attempt.provider,
        "trial": attempt.trial,
        "attempt": attempt.name,
        "status": attempt.status,
        "is_result": record.result((attempt.provider, attempt.trial)) is attempt,
        "checks": attempt.original_marks(),
        "receipt_sha256": attempt.receipt_sha256,
    }
    if attempt.loose_files is not None:
        row["files"] = attempt.loose_files
    return row


def _additions(record: Record) -> dict[str, str]:
    return {added.path: added.sha256 for kind in record.additions.values() for added in kind}


def pairs(record: Record) -> Iterator[Json]:
    """Each trial that several providers take. Complete: all answered, from the same inputs."""
    providers: dict[str, list[str]] = {}
    for trial in record.frozen.trials.values():
        if (trial.hop or 1) == 1:  # later hops are handed different texts
            providers.setdefault(trial.id, []).append(trial.provider)
    for trial_id in sorted(providers):
        if len(names := sorted(providers[trial_id])) > 1:
            results = [result_of(record.attempts((name, trial_id))) for name in names]
            inputs = [r.inputs_sha256 for r in results if r and r.status is Status.ACCEPTED]
            complete = len(inputs) == len(names) and len(set(inputs)) == 1
            yield {"trial": trial_id, "providers": names, "complete": complete}


def check_nothing_lost(record: Record, results: Json, name: str) -> None:
    """Raise VerificationError unless all that a ledger lists is still there, unchanged."""
    try:
        faults = list(_losses(record, results))
    except (KeyError, TypeError, AttributeError):
        raise VerificationError(f"{name}: it is not in the ledger's format") from None
    if faults:
        raise VerificationError("\n".join(f"{fault} since {name} was written" for fault in faults))


def _losses(record: Record, results: Json) -> Iterator[str]:
    if results["manifests"] != record.frozen.digests[: len(results["manifests"])]:
        yield "frozen/: a manifest has changed or gone"
    for row in results["attempts"]:
        path = f"{ATTEMPTS}/{row['provider']}/{row['trial']}/{row['attempt']}"
        attempts = record.attempts((row["provider"], row["trial"]))
        attempt = next((each for each in attempts if each.name == row["attempt"]), None)
        if attempt is None:
            yield f"{path}: it has gone"
        elif attempt.receipt_sha256 != row["receipt_sha256"]:
            yield f"{path}/{RECEIPT}: it has changed or gone"
        else:
            then, now = row.get("files", {}), attempt.loose_files or {}
            for file in sorted(then.keys() | now.keys()):
                if then.get(file) != now.get(file):
                    yield f"{path}/{file}: it has changed or gone"
    present = _additions(record)
    for path, digest in results["additions"].items():
        if present.get(path) != digest:
            yield f"{path}: it has changed or gone"


def read_ledger(root: Path, folder: str = LEDGER) -> dict[str, bytes]:
    """Whichever of a ledger's three files are there."""
    names = [name for name in list_folder(root, folder) if name in (RESULTS, SUMMARY, PAGE)]
    return {name: read_recorded(root, f"{folder}/{name}") for name in names}


def check_derived(files: dict[str, bytes], folder: str) -> Json | None:
    """Check that the summary and the page belong to these results, and give the summary."""
    if SUMMARY not in files:
        return None
    summary = unseal(files[SUMMARY], f"{folder}/{SUMMARY}")
    if RESULTS not in files:
        raise VerificationError(f"{folder}/{RESULTS}: it is missing")
    check_digest(files[RESULTS], summary.get("results_sha256", ""), f"{folder}/{RESULTS}")
    if PAGE in files:
        check_digest(files[PAGE], summary.get("page_sha256", ""), f"{folder}/{PAGE}")
    return summary


def check_history(record: Record) -> str | None:
    """Verify the superseded ledgers, and give the digest of the last one's results."""
    root, previous = record.frozen.attempts_root, None
    check_git_files(root, LEDGER)
    if formats.has_closed_ledger(record.frozen.manifests[0].format):
        for name in list_folder(root, LEDGER):
            if name not in (RESULTS, SUMMARY, PAGE, "history", *GIT_FILES):
                raise stray(f"{LEDGER}/{name}")
    for folder in numbered_folders(root, HISTORY, 4):
        files, name = read_ledger(root, folder), f"{folder}/{RESULTS}"
        if RESULTS not in files:
            raise VerificationError(f"{name}: it is missing")
        check_listed(record, files[RESULTS], name, previous)
        check_derived(files, folder)
        previous = sha256(files[RESULTS])
    return previous


def check_nothing_deleted(record: Record) -> None:
    """Before calls: an attempt that a ledger lists must not be made a second time."""
    check_history(record)
    if data := read_ledger(record.frozen.attempts_root).get(RESULTS):
        check_nothing_lost(record, unseal(data, name := f"{LEDGER}/{RESULTS}"), name)


def check_listed(record: Record, data: bytes, name: str, previous: str | None) -> None:
    results = unseal(data, name)
    if results.get("previous_sha256") != previous:
        raise VerificationError(f"{name}: the ledger before it, in {HISTORY}/, has changed or gone")
    check_nothing_lost(record, results, name)


def archive(root: Path) -> None:
    """Copy the ledger into the history, all at once. `clear` then makes room for the next."""
    scratch = root / LEDGER / temporary_name()
    scratch.mkdir()
    for name in read_ledger(root):
        link(root / LEDGER / name, scratch / name)
    sync_folder(scratch)
    number = len(list_folder(root, HISTORY)) + 1
    (root / HISTORY).mkdir(exist_ok=True)
    scratch.rename(root / HISTORY / f"{number:04}")
    sync_folder(root / HISTORY)
    sync_folder(root / LEDGER)


def clear(root: Path, names: tuple[str, ...] = (PAGE, SUMMARY, RESULTS)) -> None:
    """In this order, so that whatever a kill leaves behind still verifies."""
    for name in names:
        (root / LEDGER / name).unlink(missing_ok=True)


def put_in_place(root: Path, files: Mapping[str, bytes], keep_old: bool) -> None:
    """Write the new ledger in full before the old one is touched, since a disk may fill up."""
    scratch = root / LEDGER / temporary_name()
    state = "The ledger is as it was."
    try:
        make_top_folder(root / LEDGER)
        scratch.mkdir()
        for name, data in files.items():
            write_synced(scratch / name, data)
        if keep_old:
            archive(root)
        kept = f"The earlier one is in {HISTORY}/. " if keep_old else ""
        state = f"The new ledger is unfinished. {kept}Run `harness --report` again."
        clear(root)
        for name in files:
            link(scratch / name, root / LEDGER / name)
            sync_folder(root / LEDGER)
    except OSError as error:
        raise HarnessError(f"{LEDGER}/: {error.strerror}. {state}") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
