"""The verdicts on the record: those of model reviewers, and those that people have imported."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from harness.errors import VerificationError
from harness.record.record import Record
from harness.review.packets import Packet
from harness.study.design import SCHEMA_CHECK

KIND = "review"
VERDICT, ADJUDICATION = "verdict", "adjudication"
NOTE = "note"
MOST_ASKS = 3


class Reader(NamedTuple):
    name: str
    is_person: bool
    model: str | None = None


@dataclass(frozen=True)
class Verdict:
    reader: Reader
    answers: Mapping[str, str]
    note: str = ""
    role: str = VERDICT
    corrected: bool = False


class Asked(NamedTuple):
    """Where one model reviewer stands on one packet."""

    verdict: Verdict | None
    invalid: int
    """How many of its answers were no verdict."""

    @property
    def is_due(self) -> bool:
        return self.verdict is None and self.invalid < MOST_ASKS


def call_id(packet: Packet, ask: int) -> str:
    return f"_review-{packet.id}" + (f"-{ask}" if ask > 1 else "")


def asked(record: Record, packet: Packet, reviewer: str) -> Asked:
    """The first valid verdict stands."""
    for invalid in range(MOST_ASKS):
        if not (result := record.result((reviewer, call_id(packet, invalid + 1)))):
            return Asked(None, invalid)
        if result.checks.get(SCHEMA_CHECK):
            value = (result.answer() or {})["value"]
            answers = {q.name: _spelt(value[q.name]) for q in packet.questions}
            reader = Reader(reviewer, False, result.model)
            return Asked(Verdict(reader, answers, value.get(NOTE, "")), invalid)
    return Asked(None, MOST_ASKS)


def _spelt(answer: str | float) -> str:
    """JSON Schema takes 2.0 for the integer 2."""
    return answer if isinstance(answer, str) else str(int(answer))


class People:
    """What people have imported. A correction takes the place of that person's earlier word."""

    def __init__(self, record: Record) -> None:
        self._given: dict[str, dict[tuple[str, str], Verdict]] = defaultdict(dict)
        self.names: set[str] = set()
        for added in record.additions.get(KIND, ()):
            try:
                reader = Reader(added.content["person"], True)
                for row in added.content["verdicts"]:
                    given, key = self._given[row["packet"]], (reader.name, row["role"])
                    given[key] = Verdict(reader, row["answers"], row[NOTE], key[1], key in given)
            except (KeyError, TypeError):
                raise VerificationError(f"{added.path}: it is not in a review's format") from None
            self.names.add(reader.name)

    def on(self, packet: Packet) -> list[Verdict]:
        verdicts = list(self._given.get(packet.id, {}).values())
        for verdict in verdicts:
            if any(verdict.answers.get(q.name) not in q.options for q in packet.questions):
                raise VerificationError(
                    f"the verdict of {verdict.reader.name} on {packet.id} does not fit the rubric"
                )
        return verdicts
