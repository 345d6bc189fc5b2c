"""`ledger/summary.json`: every figure of a study, as a pure function of its record.

These types are the format. `docs/format/summary.schema.json` is generated from them.
"""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from harness.analysis.ablation import PartEffect
from harness.analysis.costs import CellCost
from harness.analysis.figures import (
    Corrected,
    Figure,
    Interval,
    TrialCounts,
)
from harness.analysis.hypotheses import TestedHypothesis
from harness.analysis.ladder import Level
from harness.analysis.rows import Cell
from harness.analysis.rules import RuleRow
from harness.report.calls import Calls, JudgeCalls, Total
from harness.report.review import Review
from harness.study.hypotheses import Quantity, Rule
from harness.study.lineage import BoundSource, Original
from harness.study.manifest import Amendment, Mode


@dataclass(frozen=True)
class CellOutcomes(TrialCounts, Cell):
    """It lists every outcome seen in its phase, so that a zero has its interval too."""

    outcomes: dict[str, Figure]
    usage: dict[str, Total]


@dataclass(frozen=True)
class SpotCheckedFigure(Corrected):
    """The errors are trials, on which the models leant to yes and people to no, or the reverse.

    A score has neither.
    """

    labelled: int
    false_passes: int | None = None
    false_fails: int | None = None


@dataclass(frozen=True)
class CellFigure(Figure, Cell):
    """A measure's figure in one cell. Under a spot check, it is the model reviewers' own."""

    disputed_range: Interval | None = None
    corrected: SpotCheckedFigure | None = None
    awaiting_audit: int = 0


class Measured(Struct, frozen=True, kw_only=True):
    """One version of a measure. It spans phases for as long as its name means the same in them."""

    name: str
    check: str | None
    count: Literal["passed", "failed"]
    outcomes: tuple[str, ...]
    all_of: tuple[str, ...]
    value: Quantity | None
    tags: tuple[str, ...]
    hops: Literal["last", "all"]
    rule: Rule
    k: int | None
    declared: bool
    from_review: bool
    cells: list[CellFigure]
    kind: str
    post_hoc: str | None
    model_labelled: bool
    provisional: bool


@dataclass(frozen=True)
class ProviderFacts:
    client: str
    billing: str
    profile: str
    requested_model: str | None
    effort: str | None
    judge: bool


@dataclass(frozen=True)
class Control:
    provider: str
    trial: str
    status: str
    passed: bool | None
    waived: bool


@dataclass(frozen=True)
class Tries:
    """Calls that `harness try` made from the working copy. They are in no figure."""

    calls: int
    cases: list[str]
    held_out: list[str]
    """Those of the cases that were tagged held-out after they had been tried."""


@dataclass(frozen=True)
class Change:
    setting: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Mended:
    """A provider that was given other settings in a phase in which it had no answer yet."""

    provider: str
    phase: str
    amendment: int
    changes: list[Change]


@dataclass(frozen=True)
class ManifestFacts:
    sha256: str
    created_at: str
    commit: str | None
    harness_version: str
    checks_version: int
    preflight: bool
    amendment: Amendment | None
    tries: Tries
    """Those made since the manifest before it."""


@dataclass(frozen=True)
class Correction:
    """`before` is by analysis 1. Either is "not tested" where only the other has the result."""

    subject: str
    before: str
    after: str


class EarlierStudy(Struct, frozen=True):
    """The study that this one follows."""

    study: str
    manifest_sha256: str | None
    why: str


@dataclass(frozen=True)
class Summary:
    """Rates are shares from 0 to 1, and an unknown figure is null."""

    format: int
    analysis_version: int
    mode: Mode
    name: str
    question: str
    limitations: tuple[str, ...]
    manifest_sha256: str
    design_sha256: str
    manifests: list[ManifestFacts]
    tries: Tries
    """All that the latest manifest discloses."""
    mended: list[Mended]
    replicates: Original | None
    follows: EarlierStudy | None
    sources: dict[str, BoundSource]
    providers: dict[str, ProviderFacts]
    trials: TrialCounts
    calls: dict[str, Calls]
    side_calls: dict[str, Calls]
    judge_calls: dict[str, JudgeCalls]
    controls: list[Control]
    controls_gate: str
    cells: list[CellOutcomes]
    measures: list[Measured]
    hypotheses: list[TestedHypothesis]
    rules: list[RuleRow]
    costs: list[CellCost]
    ablation: list[PartEffect]
    ladder: list[Level]
    regrades: list[str]
    provisional: bool
    review: Review | None
    corrections: list[Correction]
    """The verdicts that differ from those of the analysis that the study was registered under."""
