"""Kappa and first losses, against known values and as properties."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.kinds.chain.section import Loss, first_loss
from harness.reviewing.agreement import kappa
from harness.study.rubric import FACT_STATES

K, D, C = "kept", "dropped", "changed"


def test_kappa_of_a_table_worked_by_hand():
    # Observed 35/50 = 0.7; by chance 0.5 * 0.6 + 0.5 * 0.4 = 0.5.
    table = {(True, True): 20, (True, False): 5, (False, True): 10, (False, False): 15}
    assert kappa([pair for pair, n in table.items() for _ in range(n)]) == pytest.approx(0.4)


@pytest.mark.slow
@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_kappa_is_bounded_and_indifferent_to_names(pairs):
    value = kappa(pairs)
    assert value == kappa([(b, a) for a, b in pairs]) == kappa([(not a, not b) for a, b in pairs])
    assert (value is None) == (len({answer for pair in pairs for answer in pair}) == 1)
    assert value is None or (-1 <= value <= 1 and (value == 1) == all(a == b for a, b in pairs))


@pytest.mark.parametrize(
    ("by_hop", "loss"),
    [
        ([{K}, {K}], Loss(None, None, (), False)),
        ([{K}, {D, C}, {K}], Loss(2, 2, (C, D), True)),
        ([{K, C}, {K}, {D}], Loss(1, 3, (C, K), False)),
        ([{K}, {K, D}], Loss(2, None, (D, K), False)),
    ],
)
def test_first_losses(by_hop, loss):
    assert first_loss(by_hop) == loss


@given(st.lists(st.tuples(*[st.sampled_from([K, K, *FACT_STATES])] * 2), min_size=1, max_size=6))
def test_each_readers_own_first_loss_lies_between_the_bounds(hops):
    loss, never = first_loss([set(hop) for hop in hops]), len(hops) + 1
    for reader in zip(*hops, strict=True):
        own = next((n for n, state in enumerate(reader, 1) if state != K), never)
        assert (loss.earliest or never) <= own <= (loss.latest or never)
