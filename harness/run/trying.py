"""Running a try: the working copy stands in for a frozen study, and `tries/` for its record."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.canonical import pretty
from harness.errors import InputError
from harness.study import manifest, tries
from harness.study.config import FILE
from harness.study.design import PROMPTS, Design
from harness.study.frozen import Frozen
from harness.study.grid import Key, Trial
from harness.study.rendering import Renderer, is_jinja
from harness.study.store import FROZEN, Files
from harness.study.template import SHOTS
from harness.study.vetting import vet_messages


class Unfrozen(Frozen):
    """A draft with the chosen trials. Its manifest is never written."""

    def __init__(
        self, root: Path, draft: Design, chosen: Sequence[Trial], frozen: Frozen | None
    ) -> None:
        """A try of a `frozen` rehearsal is a rehearsal too."""
        self.trials = {trial.key: trial._replace(source=0) for trial in chosen}
        design = _narrowed(draft, draft.files, root, self.trials)
        if not self.trials.keys() <= draft.grid.keys():  # the draft has not seen their prompts
            design = _narrowed(draft, _rendered_again(design), root, self.trials)
            try:
                vet_messages(design)
            except ValueError as error:
                raise InputError(f"{FILE}: {error}") from None
        mode = frozen.mode if frozen else "live"
        in_process = bool(frozen and frozen.manifests[0].in_process)
        self._begin(root, draft.registry)
        self.attempts_root = tries.new_folder(root)
        self.manifests.append(manifest.describe(design, mode, in_process, None, None))
        self.digests.append(manifest.design_digest(design.files))
        self.designs.append(design)


def _narrowed(draft: Design, files: Files, root: Path, trials: dict[Key, Trial]) -> Design:
    design = Design(files, root / FROZEN, 0, draft.registry)
    design.grid, design.code = trials, draft.code  # the code lies in the draft's scratch folder
    # These decide what a study may call next. A try calls what it was asked to.
    design.config = replace(design.config, controls=(), ladder=None, hypotheses=(), balance=None)
    return design


def _rendered_again(design: Design) -> Files:
    used = {file for trial in design.grid.values() for file in design.config.templates(trial.arm)}
    with Renderer() as renderer:
        for file in filter(is_jinja, filter(None, used)):
            renderer.add(file, design.text(file))
        rendered = renderer.render(design, design.resolved.get(SHOTS, []))
    return design.files.with_files({PROMPTS: pretty(rendered)})
