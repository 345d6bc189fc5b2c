"""The freeze: a draft becomes the first manifest, bound to a commit if one is named."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.errors import InputError, RefusedError
from harness.files import same_but_for_line_endings
from harness.study import manifest, tries
from harness.study.design import Registry
from harness.study.draft import Draft, drafted
from harness.study.frozen import check_no_record, is_frozen

_ALREADY = 'this study is frozen already; record a change with `harness amend --why "..."`'


@dataclass(frozen=True)
class Registration:
    """What a freeze or an amendment has to tell."""

    manifest_sha256: str
    notes: tuple[str, ...]


def freeze(
    root: Path,
    registry: Registry,
    commit: str | None = None,
    mode: manifest.Mode = "live",
    in_process: bool = False,
) -> Registration:
    if is_frozen(root):
        raise RefusedError(_ALREADY)
    check_no_record(root)
    with drafted(root, registry) as draft:
        commit = None if commit is None else match_commit(root, commit, draft)
        described = manifest.describe(draft.design, mode, in_process, commit, None)
        described = replace(described, tries=tries.disclose(root))
        notes = (*draft.warnings, *tries.notes(described.tries, (), draft.design))
        try:
            return Registration(manifest.write(root, draft.design, described), notes)
        except OSError:
            if is_frozen(root):
                raise RefusedError(_ALREADY) from None
            raise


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


def _git(root: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=root, stdin=subprocess.DEVNULL, capture_output=True
        )
    except FileNotFoundError:
        raise InputError("--commit needs git, which is not on PATH") from None
    return done.stdout if done.returncode == 0 else None
