"""Which trials stand behind each row of the table of rules, for the page's script."""

from collections.abc import Mapping

from harness.analysis.measures import differences
from harness.analysis.rules import Evidence, RuleRow
from harness.canonical import Json
from harness.report import wording
from harness.report.report import Report
from harness.study.grid import Key


def rule_name(row: RuleRow) -> str:
    """Return what an address calls one row."""
    return "/".join(filter(None, ("rules", row.name, row.phase, row.provider, row.model)))


def rule_contrasts(report: Report, numbers: Mapping[Key, int]) -> Json:
    """Describe each row as `contrasts` does a verdict. `numbers` are the listed trials' places."""
    measures = {each.name for each in report.summary.measures}
    return {
        rule_name(row): {
            "title": f"the rule {row.name}, {wording.rules.who(row, report.summary)}",
            "measure": row.name if row.name in measures else row.check,
            "compare": wording.rules.arms(row),
            "across": "arm",
            "trials": {numbers[key]: way for key, way in _ways(evidence).items() if key in numbers},
        }
        for row, evidence in report.rules
    }


def _ways(evidence: Evidence) -> dict[Key, tuple[int, str | None]]:
    """Give each trial's side and, if it counted, how the first arm did in its case."""
    found: dict[Key, tuple[int, str | None]] = {}
    first, second = evidence.compared
    gaps = differences(first.values("case"), second.values("case"), bounded=True)
    for side, (whole, compared) in enumerate(zip(evidence.whole, evidence.compared, strict=True)):
        found |= {trial.key: (side, None) for trial in whole.missing}
        found |= {trial.key: (side, "left out") for trial in whole.counted}
        for trial in compared.counted:
            gap = gaps.get(compared.clusters.get(trial.case, trial.case))
            if gap is not None:
                found[trial.key] = side, "higher" if gap > 0 else "lower" if gap < 0 else "tied"
    return found
