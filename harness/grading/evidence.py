"""The mechanical checks of an answer against its package."""

from harness.canonical import Json


def check_evidence(package: Json, answer: object) -> Json:
    raise NotImplementedError


def citation_diagnostics(package: Json, citation: object) -> Json:
    raise NotImplementedError
