"""A frozen study, opened and verified: its manifests, their designs, and its trials."""

import copy
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

from msgspec.structs import replace

from harness import formats, shipped
from harness.errors import InputError, RefusedError, VerificationError
from harness.files import (
    check_git_files,
    digest_of,
    numbered_folders,
    read_recorded,
    same_but_for_line_endings,
)
from harness.settings import nearest
from harness.study import code
from harness.study import manifest as manifests
from harness.study.config import FILE
from harness.study.design import CASES, INPUTS, RESOLVED, Design, Registry
from harness.study.digests import digest_start
from harness.study.grade import Grades, grades_from_json
from harness.study.grid import MOST_TRIALS, Case, Key, Trial, grid_size, too_many_trials
from harness.study.inputs import working_copy
from harness.study.manifest import AMENDMENTS, NAME, Manifest, folder_of
from harness.study.providers import Provider
from harness.study.store import FROZEN, Files, FrozenStore
from harness.study.tries import tried_cases

_MOST_IN_ALL_GRIDS = 10 * MOST_TRIALS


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
    before: Mapping[Key, Trial],
    started: Collection[str],
    design: Design,
    grid: Mapping[Key, Trial] | None = None,
) -> dict[Key, Trial]:
    """The trials after an amendment. Those of a started phase stay exactly as they were."""
    trials = {key: trial for key, trial in before.items() if trial.phase in started}
    for key, trial in (design.grid if grid is None else grid).items():
        if key not in trials:
            trials[key] = trial._replace(added=True) if trial.phase in started else trial
    order = {phase: number for number, phase in enumerate(design.config.phases)}
    return dict(sorted(trials.items(), key=lambda item: order.get(item[1].phase, -1)))


def callees(design: Design, trial: Trial) -> tuple[str, ...]:
    """Who answers, then any judge that the answer depends on."""
    return (design.called(trial), design.judge) if design.judge else (design.called(trial),)


def with_providers(design: Design, providers: Mapping[str, Provider]) -> Design:
    """The same inputs and checks, sent to providers with other settings."""
    other = copy.copy(design)
    other.config = replace(design.config, provider={**design.config.provider, **providers})
    return other


def _steps(
    designs: list[Design], amendments: list[manifests.Amendment]
) -> list[tuple[Design, Collection[str]]]:
    """The designs that have a trial in the study, each with the phases that had begun before it."""
    started = [(), *(each.started_phases for each in amendments)]
    return [
        (design, started[design.number])
        for design in designs
        if design is designs[-1] or started[design.number + 1]
    ]


def _check_size(steps: list[tuple[Design, Collection[str]]]) -> None:
    """Counted before any grid is built, so that a stranger's small file is refused quickly."""
    sizes = (grid_size(design.config, design.cases, len(design.hops)) for design, _ in steps)
    if len(steps) > 1 and any(total > _MOST_IN_ALL_GRIDS for total in accumulate(sizes)):
        raise InputError(
            f"the study and its amendments list more than {_MOST_IN_ALL_GRIDS:,} trials in all, "
            "which is past the limit; go on in a new study"
        )


class Frozen:
    """Opening one checks the digest of every frozen file, and keeps none. No study code runs."""

    def __init__(self, root: Path, registry: Registry) -> None:
        if not is_frozen(root):
            check_no_record(root)
            step = "`harness freeze`" if (root / FILE).exists() else "`harness init DIR`"
            raise InputError(f"no study is frozen in this folder; run {step}, or use --study")
        self._begin(root, registry)
        self._store = FrozenStore(root)
        self._stored: list[Files] = []
        self._add(0)
        check_git_files(root, FROZEN)
        for number, _ in enumerate(numbered_folders(root, f"{FROZEN}/{AMENDMENTS}", 2), 1):
            self._add(number)

    def _begin(self, root: Path, registry: Registry) -> None:
        self.root, self.registry = root, registry
        self.attempts_root = root
        """The folder that holds `attempts/`. Only a try has one of its own."""
        self.manifests: list[Manifest] = []
        self.digests: list[str] = []
        self.designs: list[Design] = []
        self.mends: dict[str, dict[str, int]] = {}
        """By phase and provider, the number of the last amendment that mended it there."""
        self._mended: dict[tuple[int, str], Design] = {}

    def _add(self, number: int) -> None:
        manifest, digest, files = manifests.read(self.root, number, self._store)
        name = f"{folder_of(number)}/{NAME}"
        previous = manifest.amendment.previous_sha256 if manifest.amendment else None
        if previous != (self.sha256 if number else None):
            raise VerificationError(f"{name}: it does not follow the manifest before it")
        if number and manifest.mode != self.mode:
            raise VerificationError(
                f"{name}: it and the freeze disagree on whether this is a rehearsal"
            )
        if number and manifest.format < self.manifests[-1].format:
            raise VerificationError(f"{name}: its format is older than that of the one before it")
        self._stored.append(files)
        if RESOLVED in files and not formats.has_cases_apart(manifest.format):
            resolved, cases = files.parsed(RESOLVED, formats.parted_from_cases)
            files = files.with_files({RESOLVED: resolved, CASES: cases})
        if not {INPUTS + FILE, RESOLVED, CASES} <= files.keys():
            raise VerificationError(f"{name}: it lists no study")
        self.manifests.append(manifest)
        self.digests.append(digest)
        folder = self.root / folder_of(number)
        self.designs.append(Design(files, folder, number, self.registry, manifest.versions))
        for mend in manifest.amendment.mended if manifest.amendment else ():
            if any(mend.provider not in each.config.all_providers for each in self.designs[-2:]):
                raise VerificationError(f"{name}: it corrects a provider that the study lacks")
            self.mends.setdefault(mend.phase, {})[mend.provider] = number

    @property
    def sha256(self) -> str:
        """The digest of the latest manifest, which every call must name."""
        return self.digests[-1]

    @cached_property
    def design_sha256(self) -> str:
        """Of the latest design. Two runs of one study share it, whatever their formats."""
        return manifests.design_digest(self.design.files)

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
    def regraded(self) -> dict[str, Grades]:
        """By an attempt's path, the grades that newer built-in checks gave it at an amendment."""
        found: dict[str, Grades] = {}
        for amendment in self.amendments:
            for path, grades in amendment.regraded.items():
                found[path] = found.get(path, {}) | grades_from_json(grades)
        return found

    @cached_property
    def trials(self) -> dict[Key, Trial]:
        _check_size(steps := _steps(self.designs, self.amendments))
        trials: dict[Key, Trial] = {}
        for design, started in steps:
            # Built anew, since keeping the grid of every amendment would multiply the memory.
            grid = design.grid if design is self.design else design.build_grid()
            trials = carry_over(trials, started, design, grid) if started else grid
            if len(trials) > MOST_TRIALS:
                raise too_many_trials()
        return trials

    def check_size(self, design: Design, amendment: manifests.Amendment) -> None:
        """Refuse an amendment after which the study could not be opened."""
        _check_size(_steps([*self.designs, design], [*self.amendments, amendment]))
        if len(carry_over(self.trials, amendment.started_phases, design)) > MOST_TRIALS:
            raise too_many_trials()

    def stored(self) -> dict[str, bytes]:
        """All that it takes to open the study elsewhere, by path."""
        files = {}
        for number, listed in enumerate(self._stored):
            name = f"{folder_of(number)}/{NAME}"
            files[name] = read_recorded(self.root, name)
            for path, entry in listed.entries.items():
                if (name := f"{FROZEN}/{entry.stored_at}") not in files:
                    files[name] = listed[path]
        return files

    def source(self, trial: Trial) -> Design:
        """The design whose inputs a trial sends, with any provider that was mended in its phase."""
        if trial.phase not in self.mends:
            return self.designs[trial.source]
        if (place := (trial.source, trial.phase)) not in self._mended:
            later = {
                name: self.designs[number].config.all_providers[name]
                for name, number in self.mends[trial.phase].items()
                if number > trial.source
            }
            self._mended[place] = with_providers(self.designs[trial.source], later)
        return self._mended[place]

    def mended_at(self, key: Key) -> int:
        """The number of the last amendment that mended a provider which a call goes to, or 0."""
        if not (trial := self.trials.get(key)):  # a side call, which takes the latest settings
            settings = [design.config.all_providers.get(key[0]) for design in self.designs]
            return max((n for n, (a, b) in enumerate(pairwise(settings), 1) if a != b), default=0)
        if not (mends := self.mends.get(trial.phase)):
            return 0
        return max(mends.get(name, 0) for name in callees(self.source(trial), trial))

    def registered(self, phase: str) -> Design:
        """The design that a phase began with, or will: what is in it came before any answer."""
        for design, amendment in zip(self.designs, self.amendments, strict=False):
            if phase in amendment.started_phases:
                return design
        return self.design

    def used_cases(self, started: Collection[str]) -> set[str]:
        """Name the cases that are in one of these phases, or in a try that has been disclosed."""
        begun = {trial.case for trial in self.trials.values() if trial.phase in started}
        return begun.union(tried_cases(self.manifests[-1].tries))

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
        inputs = self.design.inputs
        found = [name for name in inputs if not _is_as_frozen(self.root, name, inputs)]
        for kind in self.design.kinds:
            found += kind.drift(self.design, self.root)
        if code.CODE_FILE not in self.design.inputs and (self.root / code.CODE_FILE).exists():
            found.append(code.CODE_FILE)
        if self.manifests[-1].harness.source_sha256 != shipped.source_sha256():
            found.append("the harness itself")
        return found

    def authorise(self, manifest_sha256: str) -> None:
        """Refuse unless calls would be made under exactly what the caller has registered."""
        start = digest_start(manifest_sha256, "--manifest-sha256")
        if not self.sha256.startswith(start):
            cause = "is not this study's"
            if any(digest.startswith(start) for digest in self.digests):
                cause = "is from before the latest amendment"
            raise RefusedError(f"--manifest-sha256 {cause}; run `harness` to see the current one")
        if drift := self.drift():
            raise RefusedError(
                f"changed since the freeze: {', '.join(drift)}. Undo that, or record it with "
                '`harness amend --why "..."`'
            )


def _is_as_frozen(root: Path, name: str, inputs: Files) -> bool:
    with suppress(OSError):  # the usual case, which needs neither file in memory
        if digest_of(root / name) == inputs.digest(name):
            return True
    data = working_copy(root, name)
    return data is None or same_but_for_line_endings(data, inputs[name])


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
