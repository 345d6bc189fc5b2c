from typing import TYPE_CHECKING

from harness.cli.common import HERE, CommitOption, JsonOption, StudyOption, print_json, say, warn

if TYPE_CHECKING:
    from harness.study.freeze import Registration


def freeze(
    commit: CommitOption = None, study: StudyOption = HERE, as_json: JsonOption = False
) -> None:
    """Copy the inputs to frozen/, once, and print the manifest's SHA-256."""
    from harness.study import freeze

    print_registration(freeze.freeze(study, commit), as_json)


def print_registration(registration: "Registration", as_json: bool) -> None:
    """Standard output gets the digest alone, so that a shell can capture it."""
    if as_json:
        print_json(vars(registration))
        return
    for note in registration.notes:
        warn(f"note: {note}")
    say(registration.manifest_sha256)
    warn("Publish this digest before the next call, and pass it as --manifest-sha256.")
