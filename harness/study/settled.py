"""What a freeze or an amendment decided for the author, as `derived/design.json` keeps it.

`settling` makes these decisions. A design of an earlier format has none of them, so the same
analysis gives it the verdicts that it always had.
"""

from harness.settings import Settings
from harness.study.presentation import Presentation

SETTLED = "settled"
SHARED_FAMILY = "confirmatory"


class Settled(Settings, frozen=True, omit_defaults=True):
    shared_family: tuple[str, ...] = ()
    """The phases whose confirmatory hypotheses are one family, unless they name their own."""
    seen: dict[str, tuple[str, ...]] = {}
    """By hypothesis, the cases that are left out of its confirmatory verdict."""
    presentation: Presentation | None = None
    """What the packets of its review show."""
    judged: tuple[str, ...] = ()
    """The phases that had a review's verdict by then, and so keep their packets as they were."""
