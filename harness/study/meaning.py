"""What a part of a design means, as a value that two designs share only if they agree on it."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.study.code import fingerprint
from harness.study.config import all_measures, review_names
from harness.study.design import Design
from harness.study.hypotheses import Hypothesis

_NOT_FOR_GRADING = ("cases", "variables", "setup", "tool", "counterpart", "scripted_model")


def playing_code(design: Design) -> list[str]:
    """Return a fingerprint of the study code that takes part in a trial."""
    return fingerprint(design.inputs, lambda role, _: role in ("check", "scripted_model"))


def check_meaning(design: Design, name: str, cases: Sequence[str]) -> object:
    """Return how the check `name` grades the answers to these cases."""
    cells = [design.cases[case].cells for case in cases]
    for check in design.config.checks:
        if check.name == name:
            return check.meaning(cells)
    if name not in design.code_checks:
        return name in design.check_names

    def unrelated(role: str, other: str) -> bool:
        return role in _NOT_FOR_GRADING or (role == "check" and other != name)

    # A function may read any column, any helper and any data file.
    listed = tuple(design.config.files)
    data = {file: design.inputs.digest(file) for file in design.inputs if file.startswith(listed)}
    return fingerprint(design.inputs, unrelated), cells, data


def measure_meaning(design: Design, name: str, cases: Sequence[str]) -> object:
    """Return how the measure `name` turns the answers to these cases into a figure."""
    config = design.config
    measure = all_measures(config, design.check_names)[name]
    reads: object = [measure_meaning(design, part, cases) for part in measure.all_of]
    if measure.graded_by in review_names(config):
        reads = config.review
    elif measure.graded_by:
        reads = check_meaning(design, measure.graded_by, cases)
    return measure, reads, config.cluster_column


def hypothesis_meaning(hypothesis: Hypothesis) -> Hypothesis:
    """Return it without its names, and without the keys that only its power depends on."""
    return replace(
        hypothesis,
        name="",
        claim="",
        family=None,
        expect=(),
        correlation=None,
        repeat_correlation=None,
    )
