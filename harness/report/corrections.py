"""Where today's analysis changes a verdict of a study that was registered under the first."""

from collections.abc import Iterator

from harness.analysis.hypotheses import TestedHypothesis
from harness.analysis.ladder import Level
from harness.report import wording
from harness.report.summary import Correction

Findings = tuple[list[TestedHypothesis], list[Level]]


def corrections(before: Findings, after: Findings) -> list[Correction]:
    old, new = dict(_verdicts(*before)), dict(_verdicts(*after))
    both = ((name, old.get(name), new.get(name)) for name in old | new)
    return [Correction(name, a or "not tested", b or "not tested") for name, a, b in both if a != b]


def _verdicts(hypotheses: list[TestedHypothesis], levels: list[Level]) -> Iterator[tuple[str, str]]:
    for hypothesis in hypotheses:
        for result in hypothesis.results:
            who = wording.who(result)
            if result.model_changed and not result.model:
                who += " " + " against ".join(str(side.model) for side in result.sides)
            label = "confirmatory" if result.confirmatory else "exploratory"
            subject = f"{hypothesis.name} in phase {hypothesis.phase}" + (who and f", for {who}")
            yield subject, f"{result.verdict.replace('-', ' ')} ({label})"
    for level in levels:
        yield f"the ladder's level {level.phase}", level.state.replace("-", " ")
