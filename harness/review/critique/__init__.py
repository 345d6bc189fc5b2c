"""A model's reading of each claim against its package, and a specialist's decision on an answer."""

from harness.record.record import Record
from harness.review.critique.acceptance import decisions
from harness.review.critique.calls import critique_calls
from harness.review.critique.recorded import critiques

__all__ = ["critique_calls", "verify_critiques"]


def verify_critiques(record: Record) -> None:
    """Raise VerificationError unless each critique and decision fits the answers that it is about.

    The record must be verified already. No model, network, git or study code is used.
    """
    critiques(record)
    decisions(record)
