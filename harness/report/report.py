"""A record, read once for all that is said of it. The types of its figures are in `summary`."""

import json
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict

from harness import formats
from harness.analysis.ablation import part_effects
from harness.analysis.costs import costs
from harness.analysis.figures import (
    TrialCounts,
    corrected,
    extent,
    figure,
)
from harness.analysis.first import FIRST
from harness.analysis.hypotheses import TestedHypothesis, verdicts_on
from harness.analysis.measures import Definition, Sample, outcome, sample
from harness.analysis.method import CURRENT
from harness.analysis.rows import NOT_NEEDED, PENDING, Cell, TrialRow, model_name
from harness.analysis.rules import RuleRow, table_of_rules
from harness.analysis.versions import Analysis, check_proportion
from harness.canonical import Json
from harness.record.record import Record
from harness.record.status import COUNTS
from harness.report.calls import calls, counted, judge_calls, usage
from harness.report.corrections import corrections
from harness.report.review import Review, reviews
from harness.report.review_section import ReviewSection
from harness.report.section import sections
from harness.report.summary import (
    CellFigure,
    CellOutcomes,
    Change,
    Control,
    Correction,
    EarlierStudy,
    ManifestFacts,
    Measured,
    Mended,
    ProviderFacts,
    SpotCheckedFigure,
    Summary,
    Tries,
)
from harness.shipped import ANALYSIS, FORMAT
from harness.study.frozen import Frozen
from harness.study.hypotheses import Measure
from harness.study.tries import Try, count_calls, held_out, tried_cases


class Report:
    """All that is said of a record, which must have been verified. No study code runs."""

    def __init__(self, record: Record, version: int = ANALYSIS) -> None:
        """`version` is that of the analysis: a ledger is checked by the one that wrote it."""
        check_proportion(record)
        method = FIRST if version == 1 else CURRENT
        self.analysis = analysis = Analysis(record, reviews(record), method)
        self.review = ReviewSection(analysis)
        self.sections = [section(analysis) for section in sections(record.frozen)]
        hypotheses = verdicts_on(analysis)
        self.corrections = _corrections(analysis, hypotheses)
        """What today's analysis changes, whichever one this report is by."""
        made = self.corrections if method is CURRENT else []
        self.rules = table_of_rules(analysis)
        """Each row of the table of rules, with the trials behind it."""
        rules = [row for row, _ in self.rules]
        self.summary = _summarise(analysis, hypotheses, rules, self.review.figures, version, made)
        self.noun = "chain" if any(design.hops for design in record.frozen.designs) else "trial"
        """What its measures count."""

    def as_json(self) -> Json:
        """The summary, and beside its keys one for each kind's section."""
        parts: dict[str, Any] = {
            each.name: each.figures
            for each in self.sections
            if each.figures is not None or each.name in formats.SECTIONS_IN_EVERY_SUMMARY
        }
        plain: Json = json.loads(json.dumps(to_builtins(vars(self.summary) | parts)))
        return plain


def _corrections(analysis: Analysis, hypotheses: list[TestedHypothesis]) -> list[Correction]:
    frozen, is_first = analysis.frozen, analysis.method is FIRST
    old = {phase for phase in analysis.phases if frozen.registered(phase).versions.analysis == 1}
    if not (old and (hypotheses or analysis.levels)):
        return []
    other = analysis.by(CURRENT if is_first else FIRST)
    own, others = (
        ([h for h in tested if h.phase in old and not h.post_hoc], each.levels)
        for each, tested in ((analysis, hypotheses), (other, verdicts_on(other)))
    )
    return corrections(own, others) if is_first else corrections(others, own)


def _summarise(
    analysis: Analysis,
    hypotheses: list[TestedHypothesis],
    rules: list[RuleRow],
    review: Review | None,
    version: int,
    made: list[Correction],
) -> Summary:
    record, frozen, config = analysis.record, analysis.frozen, analysis.frozen.design.config
    side_calls = calls(record, side=True)
    return Summary(
        format=FORMAT,
        analysis_version=version,
        mode=frozen.mode,
        name=config.name,
        question=config.question,
        limitations=config.limitations,
        manifest_sha256=frozen.sha256,
        design_sha256=frozen.design_sha256,
        manifests=_manifests(frozen),
        tries=_tries(frozen, frozen.manifests[-1].tries),
        mended=_mended(frozen),
        replicates=frozen.manifests[0].replicates,
        follows=formats.recorded(EarlierStudy, config.follows) if config.follows else None,
        sources=frozen.manifests[-1].sources,
        providers=_providers(frozen, {name for name, _ in analysis.rows} | side_calls.keys()),
        trials=_count(analysis.rows.values()),
        calls=calls(record, side=False),
        side_calls=side_calls,
        judge_calls=judge_calls(record),
        controls=_controls(frozen, analysis.controls),
        controls_gate=config.controls_gate,
        cells=_cells(analysis),
        measures=_measures(analysis),
        hypotheses=hypotheses,
        rules=rules,
        costs=costs(analysis),
        ablation=part_effects(analysis),
        ladder=analysis.levels,
        regrades=[added.path for added in record.additions.get("regrade", [])],
        provisional=analysis.reviews.provisional,
        review=review,
        corrections=made,
    )


def _cells(analysis: Analysis) -> list[CellOutcomes]:
    seen: dict[str, set[str]] = {phase: set() for phase in analysis.phases}
    for cell, rows in analysis.cells.items():
        seen[cell.phase].update(outcome(row) for row in rows if row.result)
    return [
        _cell(analysis, cell, rows, sorted(seen[cell.phase]))
        for cell, rows in analysis.cells.items()
    ]


def _cell(
    analysis: Analysis, cell: Cell, rows: list[TrialRow], outcomes: list[str]
) -> CellOutcomes:
    counts = _count(rows)
    results = [row.result for row in rows if row.result]
    if rows[0].earlier:
        results = [hop.result for row in rows if row.result for hop in row.calls if hop.result]
    shares, frozen = {}, analysis.frozen
    for name in outcomes:
        cluster = frozen.registered(cell.phase).config.cluster_column
        defined = Definition(Measure(name, outcomes=(name,)), cluster=cluster)
        shares[name] = figure(sample(defined, rows, frozen, {}), method=analysis.method)
    used = usage(results, counts.counted)
    return CellOutcomes(**vars(cell), **vars(counts), outcomes=shares, usage=used)


def _measures(analysis: Analysis) -> list[Measured]:
    found: dict[tuple[str, Definition, str | None], Measured] = {}
    declared = {each.name for design in analysis.frozen.designs for each in design.config.measures}
    for phase in analysis.phases:
        for version in analysis.measures(phase):
            defined, measure = version.defined, version.defined.measure
            described = formats.recorded(
                Measured,
                measure,
                name=version.name,
                check=measure.graded_by,
                declared=measure.name in declared,
                from_review=defined.review,
                cells=[],
                **analysis.labels(version),
            )
            cells = found.setdefault((version.name, defined, version.post_hoc), described).cells
            for cell, rows in version.cells.items():
                if cell.phase == phase:
                    observed, labels = analysis.observe(rows, defined, phase)
                    if observed.counted or observed.missing:
                        cells.append(_cell_figure(analysis, cell, observed, labels))
    return [each for each in found.values() if each.cells]


def _cell_figure(
    analysis: Analysis, cell: Cell, observed: Sample, labels: Sample | None
) -> CellFigure:
    found = figure(observed, method=analysis.method)
    awaited = len(labels.pending) if labels else 0
    return CellFigure(
        **vars(cell),
        **vars(found),
        disputed_range=extent(observed) if found.disputed else None,
        corrected=_spot_checked(observed, labels)
        if labels and not (awaited or observed.pending)
        else None,
        awaiting_audit=awaited,
    )


def _spot_checked(observed: Sample, labels: Sample) -> SpotCheckedFigure | None:
    if not (found := corrected(observed.values("case"), labels.values("case"))):
        return None
    models = observed.values("trial")
    pairs = [(models[place], label) for place, label in labels.values("trial").items()]
    if observed.defined.score:
        return SpotCheckedFigure(**vars(found), labelled=len(pairs))
    passes, fails = sum(a > 0.5 >= b for a, b in pairs), sum(b > 0.5 >= a for a, b in pairs)
    return SpotCheckedFigure(
        **vars(found), labelled=len(pairs), false_passes=passes, false_fails=fails
    )


def _count(rows: Collection[TrialRow]) -> TrialCounts:
    standings = counted(map(attrgetter("standing"), rows))
    pending, not_needed = standings.pop(PENDING, 0), standings.pop(NOT_NEEDED, 0)
    by_status = {status: count for status, count in standings.items() if status not in COUNTS}
    attempted, lost = sum(standings.values()), sum(by_status.values())
    return TrialCounts(len(rows), attempted - lost, lost, by_status, pending, not_needed)


def _providers(frozen: Frozen, called: Collection[str]) -> dict[str, ProviderFacts]:
    """Those that take trials, answer a hop, verdicts_on or review."""
    return {
        name: ProviderFacts(
            client=provider.client,
            billing=design.client(name).billing,
            profile=provider.profile,
            requested_model=model_name(provider.model, frozen.mode),
            effort=provider.effort,
            judge=name == design.judge,
        )
        for design in frozen.designs
        for name, provider in design.config.all_providers.items()
        if name in (*called, design.judge, *(hop.provider for hop in design.hops))
    }


def _controls(frozen: Frozen, rows: Iterable[TrialRow]) -> list[Control]:
    waived = {name for amendment in frozen.amendments for name in amendment.waived_controls}
    return [
        Control(
            provider=trial.provider,
            trial=trial.id,
            status=str(status),
            passed=result.passed if result else None,
            waived=f"{trial.provider}/{trial.case}" in waived,
        )
        for trial, result, status, _ in rows
    ]


def _tries(frozen: Frozen, disclosed: Collection[Try], earlier: Collection[Try] = ()) -> Tries:
    cases = tried_cases(set(disclosed) - set(earlier))
    calls = count_calls(disclosed) - count_calls(earlier)
    return Tries(calls, cases, held_out(cases, frozen.design))


def _mended(frozen: Frozen) -> list[Mended]:
    found = []
    for number, amendment in enumerate(frozen.amendments, 1):
        designs = frozen.designs[number - 1 : number + 1]
        for mend in amendment.mended:
            old, new = (asdict(each.config.all_providers[mend.provider]) for each in designs)
            changes = [Change(key, old[key], new[key]) for key in old if old[key] != new[key]]
            found.append(Mended(mend.provider, mend.phase, number, changes))
    return found


def _manifests(frozen: Frozen) -> list[ManifestFacts]:
    return [
        ManifestFacts(
            sha256=frozen.digests[number],
            created_at=manifest.created_at,
            commit=manifest.commit,
            harness_version=manifest.harness.version,
            checks_version=manifest.checks_version,
            preflight=frozen.designs[number].config.preflight,
            amendment=manifest.amendment,
            tries=_tries(
                frozen, manifest.tries, frozen.manifests[number - 1].tries if number else ()
            ),
        )
        for number, manifest in enumerate(frozen.manifests)
    ]
