"""The `[evidence]` table of a study."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

from harness.settings import Between, Count


@dataclass(frozen=True)
class Evidence:
    """Where the sources are, and the one budget that every case's package keeps to."""

    corpus: str | None = None
    """A folder, or a JSON Lines file, relative to the study."""
    base_url: str = ""
    """Where the corpus is published. It goes before each file's path in a citation's URL."""
    compact: bool = False
    max_bytes: Count = 262_144
    max_records: Count = 64
    max_relationships: Annotated[int, Between(0)] = 128
    max_steps: Annotated[int, Between(0)] = 6

    def __post_init__(self) -> None:
        if self.corpus is None:
            return
        path = PurePosixPath(self.corpus)
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError(
                f"corpus must be a folder or a .jsonl file inside the study, not {self.corpus!r}"
            )
