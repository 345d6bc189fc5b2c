"""Noticing a server that cut a prompt to fit its context, and answered as if nothing had happened.

The server's tokeniser is unknown. But every tokeniser in use needs about a token for each word, so
a count that is well below the number of words cannot be of the whole prompt.
"""

import re
from collections.abc import Sequence

from harness.canonical import Json
from harness.record.status import Usage

_WORD = re.compile(r"[A-Za-z]{1,20}|\d{1,4}|[\u2e80-\ud7af]{1,4}|[^\W\d_]{1,20}")
_LEAST_TOKENS_A_WORD = 0.8
_SMALLEST_CONTEXT = 256
"""A server that reports fewer tokens than this is not counting, or leaves out those it cached."""
_RESERVED_TOKENS = 4


def cut_prompt(messages: Sequence[Json], usage: Usage) -> str | None:
    """Return what shows that the model did not get all of `messages`, if anything does."""
    counted, cached = usage.input_tokens or 0, usage.cached_input_tokens or 0
    if cached > counted:  # This server counts the two apart.
        counted += cached
    if counted < _SMALLEST_CONTEXT:
        return None
    # A server may drop the reasoning in the model's own earlier messages.
    texts = (each["content"] for each in messages if each["role"] != "assistant")
    words = sum(len(_WORD.findall(text)) for text in texts)
    if counted >= words * (1 if _is_a_full_context(counted) else _LEAST_TOKENS_A_WORD):
        return None
    return (
        f"the server read {counted:,} tokens of a prompt of {words:,} words, so it cut the prompt; "
        "raise its context length"
    )


def _is_a_full_context(tokens: int) -> bool:
    """Contexts are nearly always a power of two, and a cut prompt fills one."""
    return any((tokens + spare).bit_count() == 1 for spare in range(-2, _RESERVED_TOKENS + 1))
