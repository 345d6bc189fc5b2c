"""What to suggest when a pilot has ended: choose an arm, and confirm it on unseen cases."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from harness.plurals import plural
from harness.record.record import Record
from harness.run.agenda import Agenda, Standing
from harness.run.pilots import pilot_rates
from harness.study.config import FILE, MAIN, is_pilot
from harness.study.design import Design
from harness.study.grid import HELD_OUT, Trial
from harness.study.seen import read_cases
from harness.study.tries import tried_cases


def after_a_pilot(record: Record) -> str | None:
    """Return the suggestion, if a pilot of several arms has ended and nothing else has begun."""
    frozen, design = record.frozen, record.frozen.design
    if not any(map(is_pilot, design.config.phases)) or design.config.ladder:
        return None
    attempted = [trial for key, trial in frozen.trials.items() if record.attempts(key)]
    if not attempted or not all(is_pilot(trial.phase) for trial in attempted):
        return None
    phase = attempted[-1].phase
    pilot = [trial for trial in frozen.trials.values() if trial.phase == phase]
    standings = set(map(Agenda(record).standing, pilot))
    if len({trial.arm for trial in pilot}) < 2 or standings & {Standing.DUE, Standing.RUNNING}:
        return None
    read = {trial.case for trial in attempted}.union(tried_cases(frozen.manifests[-1].tries))
    seen = read_cases(design, {design: read}) - {*design.config.control_cases}
    return "\n".join(_suggestion(record, pilot, seen))


def _suggestion(record: Record, pilot: Sequence[Trial], seen: set[str]) -> Iterator[str]:
    design, config = record.frozen.design, record.frozen.design.config
    yield f"The phase {pilot[0].phase} has ended."
    check, ranked = _ranking(record, pilot)
    if ranked:
        yield f"The arm {ranked[0]} leads on {check}, which may be luck."
    for hypothesis in config.hypotheses:
        if hypothesis.label == "confirmatory" and not is_pilot(hypothesis.phase):
            cases = {t.case for t in design.grid.values() if t.phase == hypothesis.phase}
            cases -= {*config.control_cases}
            yield (
                f"You may now choose an arm, or revise one, and amend. {hypothesis.name} is then "
                f"confirmed on the cases that nobody has seen: {len(cases - seen):,} of the "
                f"{len(cases):,} in the phase {hypothesis.phase}."
            )
            return
    unseen = design.cases.keys() - seen - {*config.control_cases}
    if unseen:
        count = plural(len(unseen), "case")
        yield f"A choice can be confirmed on the {count} that nobody has seen."
    else:
        yield "Every case has been seen, so a choice can be confirmed only if you add new ones."
    if len(ranked) > 1:
        baseline = next(arm for arm in config.arms if arm in ranked[1:])
        yield from _lines(design, check, (ranked[0], baseline), seen)


def _ranking(record: Record, pilot: Sequence[Trial]) -> tuple[str, list[str]]:
    """Return the study's first check of its own, and the arms from best to worst on it."""
    design = record.frozen.design
    rates = [each for each in pilot_rates(record, pilot) if each.arm in design.config.arms]
    graded = {each.check for each in rates}
    own = (*(check.name for check in design.config.checks), *design.code_checks)
    check = next((name for name in (*own, *design.check_names) if name in graded), "")
    totals, counts = dict.fromkeys(design.config.arms, 0.0), Counter[str]()
    for each in rates:
        if each.arm and each.check == check:
            totals[each.arm] += each.mean * each.graded
            counts[each.arm] += each.graded
    arms = [arm for arm in totals if counts[arm]]
    return check, sorted(arms, key=lambda arm: -totals[arm] / counts[arm])


def _lines(design: Design, check: str, arms: tuple[str, str], seen: set[str]) -> Iterator[str]:
    planned = next((name for name in design.config.phases if not is_pilot(name)), None)
    phase = planned or MAIN
    where = f", in place of its phase {planned}" if planned else ""
    yield f'Put these lines in {FILE}{where}, and run `harness amend --why "..."`:'
    yield ""
    yield f"[phases.{_toml(phase) if '.' in phase else phase}]"
    held_out = {name for name, case in design.cases.items() if HELD_OUT in case.tags}
    if held_out and held_out.isdisjoint(seen):
        yield f"tags = {_toml([HELD_OUT])}"
    else:
        yield f"without_cases = {_toml([name for name in design.cases if name in seen])}"
    yield f"arms = {_toml(arms)}"
    yield ""
    yield "[[hypotheses]]"
    settings = {
        "name": "-beats-".join(arms),
        "label": "confirmatory",
        "phase": phase,
        "measure": check,
        "compare": arms,
        "test": "permutation",
        "side": "greater",
    }
    yield from (f"{key} = {_toml(value)}" for key, value in settings.items())


def _toml(value: str | Sequence[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
