"""Counts in a sentence, for messages and pages alike."""


def plural(count: int, noun: str) -> str:
    """Such as "1 call" and "1,200 calls"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
