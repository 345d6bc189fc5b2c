"""Where a study comes from: the study that it follows, and other repositories that it draws on."""

from harness.settings import Settings


class Follows(Settings, frozen=True):
    """An earlier study that this one carries on."""

    study: str
    manifest_sha256: str | None = None


class Source(Settings, frozen=True):
    """A commit of another repository."""

    repository: str
    commit: str
