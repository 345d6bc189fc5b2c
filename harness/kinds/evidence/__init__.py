"""Evidence trials: each case is sent a package of sources, and its answer must cite from that.

The freeze builds the packages from a corpus (`builder/`), or admits the study's own (`packages`).
`check` holds each citation to its package. Afterwards a model may critique each claim, and a
specialist may accept or reject the answer.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from harness.canonical import sha256
from harness.errors import InputError
from harness.settings import Count
from harness.study.config import Config
from harness.study.design import Design, Drafting, Gathered, Kind
from harness.study.grade import Grade
from harness.study.grid import Case, Trial, folder_name
from harness.study.hooks import Answer
from harness.study.text import decode

if TYPE_CHECKING:
    from harness.record.record import Record
    from harness.report.section import Section
    from harness.run.call import SideCall
    from harness.study.worker import Worker

PACKAGE = "package"


class Evidence(Kind, frozen=True):
    """Where the sources are, and the one budget that every case's package keeps to."""

    table: ClassVar = "evidence"
    check_kinds: ClassVar = ("evidence",)
    supplies: ClassVar = (PACKAGE,)
    declared: ClassVar[bool] = True

    corpus: str | None = None
    """A folder, or a JSON Lines file, relative to the study."""
    base_url: str = ""
    """Where the corpus is published. It goes before each file's path in a citation's URL."""
    compact: bool = False
    max_bytes: Count = 262_144
    max_records: Count = 64
    max_relationships: Annotated[int, Meta(ge=0)] = 128
    max_steps: Annotated[int, Meta(ge=0)] = 6

    def __post_init__(self) -> None:
        if self.corpus is None:
            return
        path = PurePosixPath(self.corpus)
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError(
                f"corpus must be a folder or a .jsonl file inside the study, not {self.corpus!r}"
            )

    @classmethod
    def without_table(cls) -> "Evidence":
        return _Undeclared()

    @staticmethod
    def section() -> "type[Section]":
        from harness.kinds.evidence.section import EvidenceSection

        return EvidenceSection

    def check_settings(self, config: Config, kinds: Sequence[Kind]) -> None:
        for number, check in enumerate(config.checks, 1):
            try:
                if check.kind in self.check_kinds:
                    check.refuse_keys_but("case_sensitive", "tolerance")  # which it ignores
            except ValueError as error:
                raise ValueError(f"checks[{number}]: {error}") from None

    def gather(self, drafting: Drafting, cases: Mapping[str, Case]) -> Gathered:
        if not (self.declared or any(PACKAGE in case.cells for case in cases.values())):
            return Gathered({}, {"packages": {}})
        from harness.kinds.evidence.packages import gather_packages

        paths, derived = gather_packages(drafting.inputs, drafting.config, self, cases)
        return Gathered(derived, {"packages": paths})

    def vet(self, design: Design, worker: "Worker") -> None:
        for check in design.config.checks:
            if check.kind in self.check_kinds and design.config.schema:
                for case in (case for case in design.cases if package_of(design, case) is None):
                    raise ValueError(
                        f"checks: {check.name}: case {case} has no package; name one, or a corpus"
                    )

    def sent_package(self, design: Design, case_id: str) -> bytes | None:
        """The package as the model gets it. A compact form is proved to expand, every time."""
        package = package_of(design, case_id)
        if package is None or not self.compact:
            return package
        from harness.kinds.evidence.compact import expand

        packet = design.files[f"derived/compact/{built_package(case_id)}"]
        if expand(packet) != package:
            raise InputError(f"case {case_id}: the compact form does not expand to its package")
        return packet

    def placeholders(self, design: Design, trial: Trial, previous: str | None) -> dict[str, str]:
        if (package := self.sent_package(design, trial.case)) is None:
            return {}
        return {PACKAGE: decode(package, f"the package of case {trial.case}")}

    def digests(self, design: Design, trial: Trial) -> dict[str, str]:
        package = package_of(design, trial.case)
        return {PACKAGE: sha256(package)} if package else {}

    def grade(self, name: str, design: Design, trial: Trial, answer: Answer) -> Grade:
        if (package := package_of(design, trial.case)) is None:
            return Grade.because(None, "the trial was sent no package")
        from harness.kinds.evidence.check import check_evidence

        return Grade.from_json(check_evidence(json.loads(package), answer.value))

    def side_calls(self, record: "Record") -> list["SideCall"]:
        from harness.kinds.evidence.critique import critique_calls

        return critique_calls(record)


class _Undeclared(Evidence, frozen=True):
    """A study needs no `[evidence]` table to name packages of its own in a column."""

    declared: ClassVar[bool] = False


def settings_of(design: Design) -> Evidence:
    return design.kind(Evidence) or _Undeclared()


def package_of(design: Design, case_id: str) -> bytes | None:
    """A case's package, in its original form."""
    path = design.resolved["packages"].get(case_id)
    return design.files[path] if path else None


def built_package(case_id: str) -> str:
    return f"packages/{folder_name(case_id)}.json"
