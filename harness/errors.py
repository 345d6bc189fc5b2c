"""Every failure that a user is meant to read. Each names the place, the cause and the next step."""

import shlex


class HarnessError(Exception):
    """Base class. The command line prints the message and exits with `exit_code`."""

    exit_code = 2


class VerificationError(HarnessError):
    """A frozen or recorded file is not what the record says it is."""

    exit_code = 1


class InputError(HarnessError):
    """Bad usage, or a file that cannot be read as meant."""

    exit_code = 2


class GraderError(HarnessError):
    """An answer could not be graded, through no fault of the model's."""


class RefusedError(HarnessError):
    """Refused, with no call made and no attempt used."""

    exit_code = 3


class UnsendableError(RefusedError):
    """Refused for a cause that lies in one trial, so that others can go ahead."""


class NotSupportedError(HarnessError):
    """The record verifies, but a hypothesis that was required is not supported."""

    exit_code = 5


class WorseError(HarnessError):
    """The records verify, but the latest run did worse than an earlier one."""

    exit_code = 5


def how_to_install(requirement: str) -> str:
    """Return the next step for an optional library that is missing."""
    quoted = shlex.quote(requirement)
    return f"run `pip install {quoted}` or, under pipx, `pipx inject trial-harness {quoted}`"
