"""Digests as people type them.

The start of a digest is enough for a call, where it only shows which freeze you mean. Verifying
needs all of it, since a forger could make another study whose digest starts the same way.
"""

from harness.errors import InputError

SHORTEST = 12
_WHOLE = 64


def whole_digest(typed: str, flag: str) -> str:
    """Return a digest in its recorded spelling, and refuse one that is cut short."""
    digest = typed.strip().lower()
    if len(digest) < _WHOLE:
        raise InputError(
            f"{flag}: give all {_WHOLE} characters. Part of a digest cannot verify a study, since "
            "another study could be made to share that part"
        )
    return digest


def digest_start(typed: str, flag: str) -> str:
    """Return the start of a digest in its recorded spelling, if it is long enough for a call."""
    start = typed.strip().lower()
    if len(start) < SHORTEST:
        raise InputError(f"{flag}: give at least the first {SHORTEST} characters of the digest")
    return start
