"""Which trials stand behind each verdict, and which way each pair of them went."""

from collections.abc import Iterator, Mapping

from harness.analysis.hypotheses import Grounds, Result, TestedHypothesis, grounds
from harness.analysis.measures import differences
from harness.canonical import Json
from harness.report import wording
from harness.report.report import Report
from harness.study.grid import Key


def contrast_name(hypothesis: TestedHypothesis, result: Result) -> str:
    """What an address calls one verdict."""
    return "/".join(filter(None, (hypothesis.name, hypothesis.phase, wording.who(result))))


def contrasts(report: Report, numbers: Mapping[Key, int]) -> Json:
    """By name, for the page's script. `numbers` are the places of the trials that it lists."""
    found = {}
    for hypothesis, each in zip(report.summary.hypotheses, grounds(report.analysis), strict=True):
        for result, behind in zip(hypothesis.results, each, strict=True):
            ways = dict(_ways(hypothesis, result, behind))
            first, last = result.sides[0], result.sides[-1]
            found[contrast_name(hypothesis, result)] = {
                "title": ", ".join(filter(None, (hypothesis.name, wording.who(result)))),
                "measure": _measure_name(report, hypothesis),
                "compare": hypothesis.side_names,
                "across": "provider" if first.provider != last.provider else "arm",
                "trials": {
                    numbers[trial.key]: (side, ways.get(trial.key))
                    for side, sample in enumerate(behind.whole)
                    for trial in (*sample.counted, *sample.missing)
                    if trial.key in numbers
                },
            }
    return found


def _measure_name(report: Report, hypothesis: TestedHypothesis) -> str:
    """Of the version that it reads. A later version of either is named "NAME (WHY)"."""
    later = hypothesis.post_hoc in ("added", "changed")
    why = "regraded" if hypothesis.post_hoc == "regraded" else "amended" if later else None
    name = f"{hypothesis.measure} ({why})"
    measures = report.summary.measures
    in_phase = (m for m in measures if any(cell.phase == hypothesis.phase for cell in m.cells))
    return name if any(each.name == name for each in in_phase) else hypothesis.measure


def _ways(
    hypothesis: TestedHypothesis, result: Result, behind: Grounds
) -> Iterator[tuple[Key, str]]:
    """For each counted trial: how the first side did in its pair, or why it is in none."""
    if not hypothesis.compare or result.verdict in ("pending", "untestable"):
        return
    unit, (a, b) = hypothesis.unit, behind.compared
    gaps = differences(a.values(unit), b.values(unit), a.defined.bounded)
    alone = "unpaired" if hypothesis.procedure == "fisher" else "left out"
    yield from ((trial.key, "left out") for side in behind.whole for trial in side.counted)
    for side in (a, b):
        for trial, place in zip(side.counted, side.places(side.counted), strict=True):
            gap = gaps.get(place if unit == "trial" else side.clusters.get(trial.case, trial.case))
            way = alone if gap is None else "higher" if gap > 0 else "lower" if gap < 0 else "tied"
            yield trial.key, way
