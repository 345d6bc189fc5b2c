"""Build the canonical package for one question."""

from harness.evidence.corpus import Corpus
from harness.evidence.settings import Evidence


def build_package(corpus: Corpus, question: str, settings: Evidence, *, control: bool) -> bytes:
    raise NotImplementedError
