"""A new, frozen run of another study's latest design.

The design's files are copied as they were frozen, and nothing is worked out again. So the design's
digest is the same, unless it is given another model, and none of the study's code runs. The source
may be a stranger's.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from harness import shipped
from harness.errors import InputError, RefusedError
from harness.files import temporary_name
from harness.plurals import plural
from harness.shipped import is_client_data
from harness.study import manifest
from harness.study.code import CODE_FILE
from harness.study.config import FILE
from harness.study.design import INPUTS, LATEST, Design
from harness.study.draft import copy_files
from harness.study.freeze import Registration
from harness.study.frozen import Frozen
from harness.study.lineage import Original
from harness.study.models import graders, study_file_with
from harness.study.store import FROZEN, Files
from harness.study.tries import logged_attempts

_RESERVED = (FROZEN, "attempts", "ledger")
_MOST_REPEATED_BYTES, _MOST_NAMES = 256 << 20, 500_000


def replicate(
    source: Frozen, folder: Path, ledger_sha256: str | None, models: Mapping[str, str]
) -> Registration:
    """`folder` gets all of it or nothing. It is built apart, so no name can follow a link there."""
    design = _design(source, folder)
    if models:
        files = design.files.with_files({INPUTS + FILE: study_file_with(design, models)})
        design = Design(files, design.folder, 0, source.registry)
    new_models = {name: str(design.config.all_providers[name].model) for name in models}
    digests = source.sha256, source.design_sha256, ledger_sha256
    original = Original(design.config.name, *digests, new_models)
    described = manifest.describe(design, source.mode, source.manifests[0].in_process, None, None)
    described = replace(described, replicates=original, sources=source.manifests[-1].sources)
    notes = (*_notes(source), *_notes_on_models(design, new_models))
    is_new, scratch = not folder.exists(), folder / temporary_name()
    scratch.mkdir(parents=True)
    try:
        _write_working_copies(design, scratch)
        digest = manifest.write(scratch, design, described)
        names = sorted(os.listdir(scratch), key=FROZEN.__eq__)
        for name in (name for name in names if os.path.lexists(folder / name)):
            raise InputError(f"{folder / name}: the study has a file of that name; move it away")
        for name in names:
            (scratch / name).rename(folder / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if is_new and not os.listdir(folder):
            folder.rmdir()
    return Registration(digest, notes)


def _design(source: Frozen, folder: Path) -> Design:
    """With this release's launch profiles: a profile decides what runs on the user's machine."""
    files = source.design.files
    for path in files:
        if not path.startswith((INPUTS, "derived/")):
            raise RefusedError(f"the source lists {path!r}, which no freeze writes")
    _check_size(files)
    own = files.only(path for path in files if not is_client_data(path.removeprefix(INPUTS)))
    profiles = {INPUTS + name: data for name, data in shipped.client_data().items()}
    return Design(own.with_files(profiles), folder / FROZEN, 0, source.registry)


def _check_size(files: Files) -> None:
    """A content is stored once, so a small study could list it often enough to fill the disk."""
    entries = files.entries.values()
    distinct = {entry.sha256: entry.size for entry in entries}
    repeated = sum(entry.size for entry in entries) - sum(distinct.values())
    names = sum(entry.path.count("/") + 1 for entry in entries)
    if repeated > _MOST_REPEATED_BYTES or names > _MOST_NAMES:
        raise RefusedError(
            f"the source is past the limit: it lists more than {_MOST_REPEATED_BYTES >> 20} MiB of "
            f"copies of its own files, or paths with more than {_MOST_NAMES:,} names in all"
        )


def _write_working_copies(design: Design, root: Path) -> None:
    """The inputs come first, since a kind's folders may hold links."""
    copies = design.inputs.only(name for name in design.inputs if not is_client_data(name))
    folders = [name for kind in design.kinds for name in kind.folders(design.config)]
    for name in (*copies, *folders):
        parts = name.casefold().split("/")
        if parts[0] in _RESERVED or ".git" in parts:  # git runs what its own folder tells it to
            raise RefusedError(f"the source has an input at {name!r}, where none may be written")
    copy_files(copies, root)
    for kind in design.kinds:
        kind.write_out(design, root)
    if any(os.path.lexists(root / name) for name in _RESERVED) or any(logged_attempts(root)):
        raise RefusedError(
            "the source has input files that would be mistaken for attempts or tries of your own"
        )


def _notes(source: Frozen) -> Iterator[str]:
    design, config = source.design, source.design.config
    code = f"Read {CODE_FILE} and {FILE}" if CODE_FILE in design.inputs else f"Read {FILE}"
    yield (
        "The study's code will run on this machine, with your permissions, once you plan, try, "
        f"sweep or amend it. None has run yet. {code} first."
    )
    for name, provider in config.provider.items():
        if provider.base_url or provider.api_key_env:
            key = f"the key in ${provider.api_key_env}" if provider.api_key_env else "no key"
            yield f"The provider {name} sends {key} to {provider.base_url or 'its usual address'}."
    if source.mode == "rehearsal":
        yield "The source is a rehearsal, so this is one too: a script answers, and not a model."
    if source.amendments:
        yield (
            f"The source has {plural(len(source.amendments), 'amendment')}. This is its latest "
            "design."
        )
    if phases := _phases_behind(source):
        yield f"In the source, these phases ran with earlier inputs or checks: {', '.join(phases)}."
    if design.versions.checks < LATEST.checks:
        yield (
            "The source was graded by earlier built-in checks. This run uses today's, and "
            "`harness compare` applies them to both."
        )
    ours = shipped.client_data()
    differing = [n for n in design.inputs if is_client_data(n) and design.inputs[n] != ours.get(n)]
    if differing:
        yield (
            f"The source started the CLIs with its own {', '.join(differing)}. This run uses "
            "those of the installed release instead. To use the source's, read them, copy them in "
            "and amend."
        )


def _notes_on_models(design: Design, models: Mapping[str, str]) -> Iterator[str]:
    for name, model in models.items():
        yield f"The provider {name} now asks for {model}. `harness compare` will name that change."
        if name in graders(design):
            yield (
                f"{name} also reviews or judges in this study, so {model} will do that too. A "
                "change in those figures could then come from the grading alone."
            )


def _phases_behind(source: Frozen) -> list[str]:
    design = source.design
    changed = {p for a in source.amendments if a.post_hoc_checks for p in a.started_phases}
    for trial in source.trials.values():
        if trial.source == design.number or trial.phase in changed:
            continue
        if trial.key not in design.grid or source.source(trial).sends(trial) != design.sends(trial):
            changed.add(trial.phase)
    return sorted(changed)
