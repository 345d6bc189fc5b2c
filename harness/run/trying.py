"""Running a try: the working copy stands in for a frozen study, and `tries/` for its record."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from harness.errors import VerificationError
from harness.record.attempt import Attempt, read_attempt
from harness.study import manifest, tries
from harness.study.design import Design
from harness.study.frozen import Frozen
from harness.study.grid import Trial
from harness.study.store import FROZEN


class Unfrozen(Frozen):
    """A draft with the chosen trials. Its manifest is never written."""

    def __init__(
        self, root: Path, draft: Design, chosen: Sequence[Trial], frozen: Frozen | None
    ) -> None:
        """A try of a `frozen` rehearsal is a rehearsal too."""
        design = Design(draft.files, root / FROZEN, 0, draft.registry)
        design.code = draft.code  # which lies in the draft's scratch folder
        # These decide what a study may call next. A try calls what it was asked to.
        design.config = replace(design.config, controls=(), ladder=None, hypotheses=())
        mode = frozen.mode if frozen else "live"
        in_process = bool(frozen and frozen.manifests[0].in_process)
        self._begin(root, draft.registry)
        self.attempts_root = tries.new_folder(root)
        self.manifests.append(manifest.describe(design, mode, in_process, None, None))
        self.digests.append(manifest.design_digest(design.files))
        self.designs.append(design)
        self.trials = {trial.key: trial._replace(source=0) for trial in chosen}


def tried_attempts(root: Path) -> Iterator[Attempt]:
    """Those of earlier tries, which may know that a plan is used up. No figure rests on them."""
    with suppress(VerificationError):
        for name, provider, trial, attempt in tries.logged_attempts(root):
            with suppress(VerificationError):
                yield read_attempt(f"{root}/{tries.TRIES}/{name}", provider, trial, attempt, None)
