"""The `[ablate]` table: which files are split into parts, and what each part is judged on."""

from typing import Literal

from harness.settings import Settings, check_known

HALF, MIRROR = "half", "mirror"
VARIANT_ARMS = (HALF, MIRROR)
LEAST_PARTS, MOST_PARTS, MOST_MEASURES = 2, 40, 20
ALPHA = 0.05
"""The largest chance, for each provider, that any part which does nothing is said to matter."""

Split = Literal["headings", "items"]


class Ablate(Settings, frozen=True):
    files: tuple[str, ...]
    measures: tuple[str, ...]
    arm: str | None = None
    """The arm whose files they are. With none, they are the study's own prompts."""
    phase: str = "main"
    split: Split = "headings"

    def __post_init__(self) -> None:
        if not self.files:
            raise ValueError('files is empty; name what to split, as in files = ["system.md"]')
        if not 1 <= len(self.measures) <= MOST_MEASURES:
            raise ValueError(f"measures must name from 1 to {MOST_MEASURES} checks or measures")
        check_known("files", self.files, self.files)
        check_known("measures", self.measures, self.measures)
