from harness.record.status import AGENT_LIMITS, COUNTS, FAILS, STOPS, Status, deciding


def test_what_each_status_means_for_a_trial_and_a_sweep():
    assert {"out-of-turns", "out-of-time", "workspace-full"} == AGENT_LIMITS
    assert {"tool-use", "no-answer", *AGENT_LIMITS} == FAILS
    assert {"accepted", *FAILS} == COUNTS
    assert {"wrong-billing", "harness-error", "unrecognised-event"} == STOPS


def test_the_gravest_fault_decides():
    assert deciding([Status.NO_ANSWER, Status.WRONG_BILLING, Status.TOOL_USE]) == "wrong-billing"
    assert deciding([]) == "accepted"
