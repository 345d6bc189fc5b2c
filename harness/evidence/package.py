"""Admit a package that was made elsewhere."""

from harness.canonical import Json
from harness.evidence.settings import Evidence


def admit(data: bytes, file: str, settings: Evidence) -> Json:
    raise NotImplementedError
