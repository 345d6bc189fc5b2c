"""What a new study asks: its question, and the checks and hypotheses that answer it."""

_OPENING = """\
name = "do-our-notes-help"
question = "Does an agent pass more tasks with our notes than without them?"
repeats = 2
"""
_TABLES = """\
[[hypotheses]]
name = "notes-help"
label = "confirmatory"
measure = "tests"
compare = ["with", "without"]
test = "permutation"
side = "greater"
"""


def opening() -> str:
    """Return the keys that come before any table."""
    return _OPENING


def tables() -> str:
    return _TABLES
