"""The one table of kinds and clients, and the ways to open a study with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.drivers.claude import ClaudeClient
from harness.drivers.codex import CodexClient
from harness.drivers.openai import OpenAiClient
from harness.errors import InputError
from harness.kinds.agent import Agent
from harness.kinds.chain import Chain
from harness.kinds.dialogue import Dialogue
from harness.kinds.evidence import Evidence
from harness.record.record import Record, locked
from harness.study.design import Registry
from harness.study.frozen import Frozen

REGISTRY = Registry(
    kinds=(Chain, Dialogue, Evidence, Agent),
    clients={client.name: client for client in (ClaudeClient(), CodexClient(), OpenAiClient())},
)


def open_frozen(root: Path) -> Frozen:
    return Frozen(root, REGISTRY)


def open_record(root: Path) -> Record:
    """The whole record, verified."""
    return Record(open_frozen(root)).verify()


@contextmanager
def held_record(root: Path, *, alone: bool = False) -> Iterator[Record]:
    """The same, to add to. `alone` is for those who need the record to stand still."""
    with locked(root, alone=alone):
        yield open_record(root)


@contextmanager
def authorised(root: Path, manifest_sha256: str | None) -> Iterator[Record]:
    """The record, open for calls under the named manifest. No report or amendment can begin."""
    if not manifest_sha256:
        raise InputError("a call needs --manifest-sha256, the digest that `harness freeze` printed")
    with locked(root, alone=False):
        frozen = open_frozen(root)
        frozen.authorise(manifest_sha256)
        yield Record(frozen)
