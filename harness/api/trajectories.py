"""Writing a study's agent logs as files that other tools open."""

from dataclasses import dataclass
from pathlib import Path

from harness.api.registry import open_record
from harness.canonical import pretty
from harness.errors import InputError, VerificationError
from harness.record.attempt import TRANSCRIPT
from harness.report.atif import trajectory
from harness.study.inputs import check_outside_record
from harness.study.manifest import Mode


@dataclass(frozen=True)
class Exported:
    mode: Mode
    files: list[Path]
    without_log: int
    """How many attempts ended with no log, as an interrupted one does."""


def export_atif(root: Path, out: Path) -> Exported:
    """Write `PROVIDER/TRIAL/ATTEMPT.json` for each agent's attempt, in a new or empty folder."""
    check_outside_record(root, out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is in use; name a new or empty folder")
    record = open_record(root)
    frozen = record.frozen
    trials = [
        key
        for key, trial in frozen.trials.items()
        if any(kind.confines for kind in frozen.source(trial).kinds)
    ]
    if not trials:
        raise InputError("ATIF is for agents' logs, and this study has no [agent] table")
    out.mkdir(parents=True, exist_ok=True)
    files, without_log = [], 0
    for attempt in (attempt for key in trials for attempt in record.attempts(key)):
        receipt, transcript = attempt.receipt(), attempt.transcript()
        if not (receipt and transcript):
            without_log += 1
            continue
        if len(transcript.turns) != 1:
            raise VerificationError(f"{attempt.path}/{TRANSCRIPT}: it is not an agent's log")
        path = out / attempt.provider / attempt.trial / f"{attempt.name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pretty(trajectory(frozen, attempt, receipt, transcript)))
        files.append(path)
    return Exported(frozen.mode, files, without_log)
