"""What the packets of a review show and hide, once the defaults are filled in."""

from harness.settings import Settings
from harness.study.rubric import Hidden, Rubric


class Presentation(Settings, frozen=True):
    """The keys of `[review]` that an amendment may change until a phase has a verdict."""

    show: tuple[str, ...]
    hide: tuple[Hidden, ...]
    redact: tuple[str, ...]

    @classmethod
    def as_written(cls, rubric: Rubric) -> "Presentation":
        """Return it with no default, as a design of an earlier format means it."""
        return cls(rubric.show or (), rubric.hide or (), rubric.redact)
