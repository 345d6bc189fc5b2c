"""Where along a chain each fact was first lost."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.record.record import Record
from harness.review.outcomes import Outcome, has_failed
from harness.review.packets import Plan
from harness.study.grid import Key, Trial
from harness.study.rubric import KEPT

NO_ANSWER = "no-answer"


class Loss(NamedTuple):
    """The two hops differ while readers do. None means that the fact was kept to the end."""

    earliest: int | None
    """The first hop at which any reader found it lost."""
    latest: int | None
    """The first hop at which every reader did."""
    found: tuple[str, ...]
    """What the readers found at `earliest`."""
    returned: bool
    """Whether every reader found it kept at some hop after `latest`."""


def first_loss(by_hop: Sequence[set[str]]) -> Loss:
    hops = list(enumerate(by_hop, 1))
    earliest = next((hop for hop, states in hops if states != {KEPT}), None)
    latest = next((hop for hop, states in hops if KEPT not in states), None)
    found = tuple(sorted(by_hop[earliest - 1])) if earliest else ()
    return Loss(earliest, latest, found, latest is not None and {KEPT} in by_hop[latest:])


def fact_histories(
    record: Record, plan: Plan, last: Trial, outcomes: Mapping[Key, Outcome]
) -> list[list[set[str]]] | None:
    """For each fact of a chain, what was found at each hop. None until every hop is decided."""
    facts = plan.rubric.facts_of(plan.cells(record.frozen, last))
    by_hop = []
    for key in map(last.at_hop, range(1, (last.hop or 1) + 1)):
        if has_failed(record, record.frozen.trials[key]):
            by_hop.append([{NO_ANSWER} for _ in facts])
        elif key in outcomes and outcomes[key].deciding:
            by_hop.append(outcomes[key].fact_states)
        else:
            return None
    return [list(history) for history in zip(*by_hop, strict=True)]
