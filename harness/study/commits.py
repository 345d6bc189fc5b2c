"""Binding a draft to commits: the study's own, and those of its `[sources]`."""

import subprocess
from pathlib import Path

from harness.errors import InputError
from harness.files import same_but_for_line_endings
from harness.settings import nearest
from harness.study.config import FILE
from harness.study.design import Design
from harness.study.draft import Draft
from harness.study.frozen import Frozen
from harness.study.lineage import MOST_SOURCES, BoundSource, Source
from harness.study.manifest import Mode


def match_commit(root: Path, revision: str, draft: Draft) -> str:
    """The id of the commit, if it holds exactly these bytes."""
    found = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if found is None:
        raise InputError(f"--commit: {revision!r} is not a commit of a repository with this study")
    commit = found.decode().strip()
    for name, data in draft.authored.items():
        committed = _git(root, "cat-file", "blob", f"{commit}:./{name}")
        if committed is None:
            raise InputError(f"{name}: it is not in commit {commit[:12]}; commit it first")
        if committed != data:
            how = "differs from its bytes in commit {}; commit it or restore it"
            if same_but_for_line_endings(committed, data):
                how = "only its line endings differ from commit {}; add `* -text` to .gitattributes"
                how += " and commit it again"
            raise InputError(f"{name}: {how.format(commit[:12])}")
    for folder in (
        name for kind in draft.design.kinds for name in kind.folders(draft.design.config)
    ):
        changed = _git(root, "diff", "--name-only", "--relative", commit, "--", folder)
        new = _git(
            root, "ls-files", "--others", "-x", "__pycache__", "-x", ".DS_Store", "--", folder
        )
        for name in ((changed or b"") + (new or b"")).decode(errors="replace").splitlines():
            raise InputError(f"{name}: it is not as in commit {commit[:12]}; commit it first")
    return commit


def bind_sources(
    root: Path, design: Design, mode: Mode, frozen: Frozen | None = None
) -> dict[str, BoundSource]:
    """A rehearsal is of a copy in another place, so it looks in no clone.

    Nor does an amendment of `frozen`, for a source whose files it leaves as they were.
    """
    if len(design.config.sources) > MOST_SOURCES:
        raise InputError(f"{FILE}: sources: there may be at most {MOST_SOURCES}")
    bound = {}
    for name, source in design.config.sources.items():
        for file in (file for file in source.files if file not in design.inputs):
            hint = nearest(file, design.inputs)
            raise InputError(f"{FILE}: sources.{name}.files: {file!r} is no input; {hint}")
        clone = source.checkout if mode == "live" else None
        files = source.files if clone else {}
        bound[name] = BoundSource(source.repository, source.commit.lower(), bool(clone), files)
        is_as_before = (
            frozen is not None
            and frozen.manifests[-1].sources.get(name) == bound[name]
            and all(frozen.design.inputs.digest(f) == design.inputs.digest(f) for f in source.files)
        )
        if clone and not is_as_before:
            _match_source(root / clone, source, design, f"{FILE}: sources.{name}")
    return bound


def _match_source(clone: Path, source: Source, design: Design, key: str) -> None:
    commit = source.commit.lower()
    if not clone.is_dir():
        raise InputError(f"{key}.checkout: there is no folder {source.checkout}; clone it there")
    if _git(clone, "cat-file", "-t", commit) != b"commit\n":
        raise InputError(f"{key}.commit: {source.checkout} has no such commit; fetch it there")
    for file, path in source.files.items():
        if (committed := _git(clone, "cat-file", "blob", f"{commit}:{path}")) is None:
            raise InputError(f"{key}.files: there is no file {path} in commit {commit[:12]}")
        if committed != design.inputs[file]:
            endings = same_but_for_line_endings(committed, design.inputs[file])
            how = " in its line endings" if endings else ""
            raise InputError(
                f"{file}: it differs{how} from {path} in commit {commit[:12]} of "
                f"{source.repository}; copy it again"
            )


def _git(root: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=root, stdin=subprocess.DEVNULL, capture_output=True
        )
    except FileNotFoundError:
        raise InputError("looking up a commit needs git, which is not on PATH") from None
    return done.stdout if done.returncode == 0 else None
