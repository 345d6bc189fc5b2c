"""Where a study comes from: the study that it follows or replicates, and other repositories."""

import re

from harness.settings import Settings

MOST_SOURCES = 100
_LONGEST_TEXT = 2000


class Follows(Settings, frozen=True):
    """An earlier study that this one carries on. It is the author's word, and is not checked."""

    study: str
    """Its name, or where it is published."""
    manifest_sha256: str | None = None
    why: str = ""

    def __post_init__(self) -> None:
        _check_text("study", self.study)
        if self.why:
            _check_text("why", self.why)
        digest = self.manifest_sha256
        if digest is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", digest):
            raise ValueError(
                "manifest_sha256 must be the 64 hex digits that `harness` shows in that study"
            )


class Source(Settings, frozen=True):
    """A `[sources.NAME]` table: a commit of another repository that the study draws on."""

    repository: str
    """Where a reader can find it. It is never fetched."""
    commit: str
    checkout: str | None = None
    """A clone on this machine, in which the freeze looks the commit up."""
    files: dict[str, str] = {}
    """For inputs that were copied from it, their paths in the commit."""

    def __post_init__(self) -> None:
        _check_text("repository", self.repository)
        if re.match(r"https?://[^/]*@|[^/]*://[^/@]*:[^/@]*@", self.repository):
            raise ValueError("repository has a login in it, which would be published; take it out")
        if not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", self.commit):
            raise ValueError(
                "commit must be a full id, as `git rev-parse HEAD` prints it: a branch, a tag or "
                "a short id can come to mean another"
            )
        if self.checkout is not None:
            _check_text("checkout", self.checkout)
        elif self.files:
            raise ValueError('files need a clone to be compared with; add checkout = "../FOLDER"')
        for path in self.files.values():
            _check_text("a path in files", path)


class BoundSource(Settings, frozen=True):
    """A source as a manifest holds it."""

    repository: str
    commit: str
    checked: bool
    """Whether the commit was found in a clone. Otherwise it is the author's word."""
    files: dict[str, str]
    """The inputs that were found to be as in the commit, with their paths there."""


class Original(Settings, frozen=True):
    """The run that a replication was made from, as it stood then."""

    name: str
    manifest_sha256: str
    design_sha256: str
    ledger_sha256: str | None
    """None if it had no up-to-date report."""
    new_models: dict[str, str] = {}
    """By provider, each model that the replication was given in place of the original's."""


def _check_text(key: str, text: str) -> None:
    if not text.strip() or len(text) > _LONGEST_TEXT or "\0" in text:
        raise ValueError(f"{key} must be text of 1 to {_LONGEST_TEXT:,} characters")
