"""A frozen study, opened and verified: its manifests, their designs, and its trials."""

import os
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from harness import shipped
from harness.errors import InputError, RefusedError, VerificationError
from harness.files import check_git_attributes, list_folder, same_but_for_line_endings
from harness.settings import nearest
from harness.study import code
from harness.study import manifest as manifests
from harness.study.config import FILE
from harness.study.design import INPUTS, RESOLVED, Design, Registry
from harness.study.grid import Case, Key, Trial
from harness.study.inputs import working_copy
from harness.study.manifest import AMENDMENTS, FROZEN, NAME, Manifest, folder_of
from harness.study.providers import Provider


def is_frozen(root: Path) -> bool:
    return os.path.lexists(root / FROZEN)


def check_no_record(root: Path) -> None:
    for folder in ("attempts", "ledger"):
        if os.path.lexists(root / folder):
            raise VerificationError(
                f"{FROZEN}/: it is missing, but {folder}/ is here. Restore it; or, to start "
                "again, copy the inputs to a new folder"
            )


def carry_over(
    before: Mapping[Key, Trial], started: Collection[str], design: Design
) -> dict[Key, Trial]:
    """The trials after an amendment. Those of a started phase stay exactly as they were."""
    trials = {key: trial for key, trial in before.items() if trial.phase in started}
    for key, trial in design.grid.items():
        if key not in trials:
            trials[key] = trial._replace(added=True) if trial.phase in started else trial
    order = {phase: number for number, phase in enumerate(design.config.phases)}
    return dict(sorted(trials.items(), key=lambda item: order.get(item[1].phase, -1)))


class Frozen:
    """Opening one reads every frozen file and checks its digest. No study code runs."""

    def __init__(self, root: Path, registry: Registry) -> None:
        if not is_frozen(root):
            check_no_record(root)
            step = "`harness freeze`" if (root / FILE).exists() else "`harness init DIR`"
            raise InputError(f"no study is frozen in this folder; run {step}, or use --study")
        self.root, self.registry = root, registry
        self.manifests: list[Manifest] = []
        self.digests: list[str] = []
        self.designs: list[Design] = []
        self._add(0)
        check_git_attributes(root, FROZEN)
        for number in range(1, len(list_folder(root, f"{FROZEN}/{AMENDMENTS}")) + 1):
            self._add(number)

    def _add(self, number: int) -> None:
        manifest, digest, files = manifests.read(self.root, number)
        name = f"{folder_of(number)}/{NAME}"
        previous = manifest.amendment.previous_sha256 if manifest.amendment else None
        if previous != (self.sha256 if number else None):
            raise VerificationError(f"{name}: it does not follow the manifest before it")
        if number and manifest.mode != self.mode:
            raise VerificationError(f"{name}: its mode is not that of the freeze")
        if not {INPUTS + FILE, RESOLVED} <= files.keys():
            raise VerificationError(f"{name}: it lists no study")
        self.manifests.append(manifest)
        self.digests.append(digest)
        self.designs.append(Design(files, self.root / folder_of(number), number, self.registry))

    @property
    def sha256(self) -> str:
        """The digest of the latest manifest, which every call must name."""
        return self.digests[-1]

    @property
    def mode(self) -> manifests.Mode:
        return self.manifests[0].mode

    @property
    def design(self) -> Design:
        """The latest design, which sets the limits, profiles and allowlists."""
        return self.designs[-1]

    @property
    def amendments(self) -> list[manifests.Amendment]:
        return [manifest.amendment for manifest in self.manifests if manifest.amendment]

    @cached_property
    def trials(self) -> dict[Key, Trial]:
        trials = self.designs[0].grid
        for design, amendment in zip(self.designs[1:], self.amendments, strict=True):
            trials = carry_over(trials, amendment.started_phases, design)
        return trials

    def source(self, trial: Trial) -> Design:
        """The design whose inputs a trial sends."""
        return self.designs[trial.source]

    def registered(self, phase: str) -> Design:
        """The design that a phase began with, or will: what is in it came before any answer."""
        for design, amendment in zip(self.designs, self.amendments, strict=False):
            if phase in amendment.started_phases:
                return design
        return self.design

    def amended_case(self, trial: Trial) -> Case:
        """The case as amended checks see it: the latest, unless it now asks something else."""
        source = self.source(trial)
        sent, latest = source.cases[trial.case], self.design.cases.get(trial.case)
        if latest is None or latest is sent or source.converses:
            return sent
        asked = [name for template in source.templates(trial.arm) for name in template.names]
        same = all(sent.cells.get(name) == latest.cells.get(name) for name in asked)
        return latest if same else sent

    def provider(self, name: str, source: Design) -> Provider:
        """Who is asked is the source's to say; how the CLI is launched may have been amended."""
        asked = source.config.all_providers[name]
        latest = self.design.config.all_providers.get(name, asked)
        if latest.client != asked.client:
            return asked
        pinned = self.amendments[-1].pinned_providers if self.amendments else ()
        model = asked.model or (latest.model if name in pinned else None)
        return replace(latest, model=model, effort=asked.effort, base_url=asked.base_url)

    def drift(self) -> list[str]:
        """What differs from the latest manifest. A working copy may be absent."""
        found = [
            name
            for name, frozen in self.design.inputs.items()
            if not same_but_for_line_endings(_working_or(self.root, name, frozen), frozen)
        ]
        for kind in self.design.kinds:
            found += kind.drift(self.design, self.root)
        if code.CODE_FILE not in self.design.inputs and (self.root / code.CODE_FILE).exists():
            found.append(code.CODE_FILE)
        if self.manifests[-1].harness.source_sha256 != shipped.source_sha256():
            found.append("the harness itself")
        return found

    def authorise(self, manifest_sha256: str) -> None:
        """Refuse unless calls would be made under exactly what the caller has registered."""
        if manifest_sha256.strip().lower() != self.sha256:
            cause = "is not this study's"
            if manifest_sha256 in self.digests:
                cause = "is from before the latest amendment"
            raise RefusedError(f"--manifest-sha256 {cause}; run `harness` to see the current one")
        if drift := self.drift():
            raise RefusedError(
                f"changed since the freeze: {', '.join(drift)}. Undo that, or record it with "
                '`harness amend --why "..."`'
            )


def _working_or(root: Path, name: str, frozen: bytes) -> bytes:
    data = working_copy(root, name)
    return frozen if data is None else data


def find_trial(trials: Mapping[Key, Trial], **wanted: str | int | None) -> Trial:
    """The one trial with the given fields. Raises InputError that says what is amiss."""
    found = list(trials.values())
    for field, value in wanted.items():
        if value is not None:
            choices = dict.fromkeys(getattr(trial, field) for trial in found)
            if value not in choices:
                hint = nearest(str(value), (str(c) for c in choices if c is not None))
                raise InputError(f"no such trial: unknown {field} {value!r}; {hint}")
            found = [trial for trial in found if getattr(trial, field) == value]
    for field in ("provider", "case", "phase", "arm", "repeat", "hop"):
        if len(choices := dict.fromkeys(str(getattr(t, field)) for t in found)) > 1:
            raise InputError(f"more than one trial fits; add --{field} and {nearest('', choices)}")
    return found[0]
