"""The answers that were given from a package, and the facts that code can state about them."""

import json
from dataclasses import dataclass
from functools import cached_property

from harness.canonical import Json, sha256
from harness.kinds.evidence import package_of
from harness.kinds.evidence.check import CITATION_FIELDS, citation_diagnostics, is_well_formed
from harness.record.attempt import ANSWER, Attempt
from harness.record.record import Record
from harness.record.status import Status
from harness.study.grid import Trial


@dataclass(frozen=True)
class Answered:
    """A trial's result, with the original form of the package that it was sent."""

    trial: Trial
    attempt: Attempt
    package: bytes

    @cached_property
    def _stored(self) -> bytes:
        return self.attempt.read(ANSWER) or b"{}"

    @property
    def sha256(self) -> str:
        return sha256(self._stored)

    @cached_property
    def value(self) -> Json | None:
        """None if the answer is not in the shape that the checks read."""
        value = json.loads(self._stored).get("value")
        return value if is_well_formed(value) else None

    @property
    def claims(self) -> list[Json]:
        return self.value["claims"] if self.value else []

    @cached_property
    def facts(self) -> Json:
        """The part of a review that is the code's to say, and never the critic's."""
        package = json.loads(self.package)
        return {
            "answer": self.attempt.path,
            "answer_sha256": self.sha256,
            "package_sha256": sha256(self.package),
            "question": package["question"],
            "claims": [
                {
                    "id": claim["id"],
                    "statement": claim["statement"],
                    "citations": [_diagnosed(package, each) for each in claim["evidence"]],
                }
                for claim in self.claims
            ],
        }


def answers(record: Record) -> dict[str, Answered]:
    """By the attempt's path, in the order of the grid."""
    found = {}
    for trial in record.frozen.trials.values():
        package = package_of(record.frozen.source(trial), trial.case)
        result = record.result(trial.key) if package else None
        if package and result and result.status is Status.ACCEPTED:
            found[result.path] = Answered(trial, result, package)
    return found


def with_claims(record: Record) -> dict[str, Answered]:
    """The answers that a critique covers. One with no claims is worth no call."""
    return {path: answer for path, answer in answers(record).items() if answer.claims}


def _diagnosed(package: Json, citation: Json) -> Json:
    given = {key: citation[key] for key in CITATION_FIELDS}
    return given | citation_diagnostics(package, citation)
