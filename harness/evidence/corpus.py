"""Read the sources of a study as records and the relationships between them."""

from collections.abc import Mapping

from harness.evidence.settings import Evidence


class Corpus:
    pass


def is_corpus_file(path: str) -> bool:
    raise NotImplementedError


def read_corpus(files: Mapping[str, bytes], settings: Evidence) -> Corpus:
    raise NotImplementedError
