"""The trials behind the counts that no filter of the comparison would find."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from harness.analysis.versions import Analysis
from harness.record.record import Record
from harness.report.ablation import part_groups
from harness.report.alike import alike_groups
from harness.report.report import Report
from harness.report.review_groups import review_groups
from harness.report.section import Member
from harness.report.wording import groups as titles
from harness.reviewing.packets import plans
from harness.study.grid import Key


def groups(report: Report, numbers: Mapping[Key, int]) -> dict[str, list[int]]:
    """By title, for the page's script. `numbers` are the places of the trials that it lists."""
    analysis, record = report.analysis, report.analysis.record
    own = [each.groups() for each in report.sections if each.figures]
    own += (review_groups(record, plan, analysis.cells) for plan in plans(record.frozen))
    own += part_groups(analysis), alike_groups(analysis)
    found = defaultdict(set)
    for title, key in chain(_of_calls(record, numbers), _of_spot_checks(analysis), *own):
        if key in numbers:
            found[title].add(numbers[key])
    return {title: sorted(found[title]) for title in sorted(found)}


def _of_calls(record: Record, keys: Iterable[Key]) -> Iterator[Member]:
    has_judge = any(design.judge for design in record.frozen.designs)
    for key in keys:
        for attempt in record.attempts(key):
            yield titles.attempted(attempt.provider, attempt.status), key
            yield from ((titles.flagged(attempt.provider, flag), key) for flag in attempt.flags)
            receipt = attempt.receipt() if has_judge else None
            if receipt and (judge := receipt.judge) and judge.calls:
                yield titles.judged(judge.provider), key
                yield titles.judged(judge.provider, judge.failed), key


def _of_spot_checks(analysis: Analysis) -> Iterator[Member]:
    for phase in analysis.reviews.spot_checked:
        for version in analysis.measures(phase):
            for rows in (rows for cell, rows in version.cells.items() if cell.phase == phase):
                observed, labels = analysis.observe(rows, version.defined, phase)
                if not labels:
                    continue
                yield from ((titles.audit(version.name, "awaited"), t.key) for t in labels.pending)
                models, people = observed.values("trial"), labels.values("trial")
                for trial, place in zip(labels.counted, labels.places(labels.counted), strict=True):
                    yield titles.audit(version.name, "labelled"), trial.key
                    if place in models and (passed := models[place] > 0.5) != (people[place] > 0.5):
                        yield (
                            titles.audit(version.name, "passed" if passed else "failed"),
                            trial.key,
                        )
