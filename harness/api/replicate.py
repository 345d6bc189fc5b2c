"""Starting a new run of a published study."""

from collections.abc import Mapping
from pathlib import Path

from harness.api.registry import open_record
from harness.api.rehearse import check_unused
from harness.errors import InputError, VerificationError
from harness.report.ledger import check_report, verify_ledger
from harness.study import replica
from harness.study.digests import whole_digest
from harness.study.freeze import Registration
from harness.study.frozen import is_frozen
from harness.study.inputs import check_outside_record


def replicate(
    source: Path, folder: Path, manifest_sha256: str | None = None, models: Mapping[str, str] = {}
) -> Registration:
    """Verify `source`, and freeze its latest design afresh in `folder`. No study code runs.

    `manifest_sha256` is a published digest that the source's latest manifest must have. `models`
    has, by provider, a model to ask for in place of the source's.
    """
    if not is_frozen(source):
        raise InputError(f"{source}: there is no frozen/ in it; name a published study's folder")
    if manifest_sha256 is not None:
        manifest_sha256 = whole_digest(manifest_sha256, "--manifest-sha256")
    check_outside_record(source, folder)
    check_unused(folder)
    record = open_record(source)
    if manifest_sha256 is not None and manifest_sha256 != record.frozen.sha256:
        raise VerificationError(
            f"{source}: its latest manifest is {record.frozen.sha256}, and not the one given"
        )
    ledger_sha256 = check_report(record).ledger_sha256 if verify_ledger(record) else None
    return replica.replicate(record.frozen, folder, ledger_sha256, models)
