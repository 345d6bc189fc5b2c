"""Counts in a sentence, for messages and pages alike."""

from collections.abc import Sequence


def plural(count: int, noun: str) -> str:
    """Such as "1 call" and "1,200 calls"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[str], most: int) -> list[str]:
    """Up to `most` of them, and then "and 3 more" for any that are left."""
    left = len(items) - most
    return [*items[:most], f"and {left:,} more"] if left > 0 else list(items)
