"""Each hypothesis that an amendment added, changed or dropped, as it stood before and after.

A reader who holds only the first digest would otherwise take the last hypotheses for those that
were registered. These are words, and so are no part of the summary. They read the manifests alone.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import asdict

from harness.analysis.hypotheses import as_stated
from harness.report import wording
from harness.study.config import all_measures
from harness.study.design import Design
from harness.study.frozen import Frozen
from harness.study.hypotheses import Hypothesis


@dataclass(frozen=True)
class AmendedHypothesis:
    amendment: int
    name: str
    before: str | None
    """It is None if the amendment added the hypothesis."""
    after: str | None
    """It is None if the amendment dropped the hypothesis."""
    settings: list[str]
    """Each key of the hypothesis or of its measure that differs, with both of its values."""

    @property
    def title(self) -> str:
        did = "changed"
        if not self.before:
            did = "added"
        elif not self.after:
            did = "dropped"
        return f"Amendment {self.amendment} {did} the hypothesis {self.name}."

    @property
    def lines(self) -> list[str]:
        said = {"Before": self.before, "After": self.after, "Settings": " ".join(self.settings)}
        return [f"{title}: {text}" for title, text in said.items() if text]


def amended_hypotheses(frozen: Frozen, since: int = 0) -> list[AmendedHypothesis]:
    """List the changes after the manifest numbered `since`, of which the freeze is 0."""
    return [each for pair in pairwise(frozen.designs[since:]) for each in _between(*pair)]


def _between(old: Design, new: Design) -> Iterator[AmendedHypothesis]:
    before, after = ({each.name: each for each in d.config.hypotheses} for d in (old, new))
    for name in before | after:
        one, other = before.get(name), after.get(name)
        settings = []
        if one and other:
            settings = list(_differences(_settings(old, one), _settings(new, other)))
        if settings or not (one and other):
            stated = _stated(old, one), _stated(new, other)
            yield AmendedHypothesis(new.number, name, *stated, settings)


def _settings(design: Design, hypothesis: Hypothesis) -> dict[str, object]:
    measure = all_measures(design.config, design.check_names)[hypothesis.measure]
    of_measure = {f"measure's {key}": value for key, value in asdict(measure).items()}
    del of_measure["measure's name"]
    return asdict(hypothesis) | of_measure | {"cluster": design.config.cluster_column}


def _differences(before: dict[str, object], after: dict[str, object]) -> Iterator[str]:
    for key, old in before.items():
        if old != after[key]:
            yield f"Its {key} was {_spelt(old)}, and became {_spelt(after[key])}."


def _spelt(value: object) -> str:
    return "not set" if value in (None, (), "") else json.dumps(value, ensure_ascii=False)


def _stated(design: Design, hypothesis: Hypothesis | None) -> str | None:
    if not hypothesis:
        return None
    stated = as_stated(design, hypothesis)
    claim = f"\u201c{stated.claim}\u201d, tested as: " if stated.claim else ""
    return f"{claim}{wording.claim(stated)} ({stated.label}). {wording.method(stated)}"
