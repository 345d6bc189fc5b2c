"""The last step before a design is stored: what its author left open is settled, or asked for.

The decisions are written into the design, as `settled` describes. An amendment keeps those of the
design before it wherever it changes nothing that they bear on. So to go on with a study under a
later release never alters its analysis.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec import to_builtins
from msgspec.structs import replace

from harness.canonical import pretty
from harness.errors import InputError
from harness.plurals import plural
from harness.study.config import FILE
from harness.study.design import RESOLVED, Design
from harness.study.hypotheses import Hypothesis
from harness.study.meaning import hypothesis_meaning
from harness.study.presentation import Presentation
from harness.study.rubric import Hidden, Rubric
from harness.study.scope import planned_tests
from harness.study.seen import Past, seen_cases
from harness.study.settled import SETTLED, Settled
from harness.study.vetting_analysis import vet_planned

_LONG_TEXT = 100
"""In characters. A shorter value that cases share is a label, and not what they are about."""


def settle(draft: Design, past: Past) -> tuple[Design, list[str]]:
    """Return the design as it will be stored, and what to tell its author about that."""
    _ask_for_clusters(draft, past.before)
    settled = Settled(tuple(_phases_with_a_family(draft, past)))
    if rubric := draft.config.review:
        judged = tuple(sorted(past.judged))
        settled = replace(settled, presentation=_presentation(draft, rubric), judged=judged)
    design = _with(draft, settled)
    if seen := seen_cases(design, past):
        design = _with(draft, replace(settled, seen=seen))
    return design, [*_vet_what_remains(design, past), *_notes_on_packets(design, past)]


def _with(draft: Design, settled: Settled) -> Design:
    if settled == Settled():
        return draft
    resolved = pretty(draft.resolved | {SETTLED: to_builtins(settled)})
    files = draft.files.with_files({RESOLVED: resolved})
    return Design(files, draft.folder, draft.number, draft.registry)


def _presentation(design: Design, rubric: Rubric) -> Presentation:
    """An agent's tools give its provider away, and its reply tells of the notes that it read."""
    is_agent = any(kind.confines for kind in design.kinds)
    usually_hidden: tuple[Hidden, ...] = ("tools", "reply") if is_agent else ()
    return Presentation(
        show=_asked_in_every_arm(design, rubric) if rubric.show is None else rubric.show,
        hide=usually_hidden if rubric.hide is None else rubric.hide,
        redact=rubric.redact,
    )


def _asked_in_every_arm(design: Design, rubric: Rubric) -> tuple[str, ...]:
    """Name the columns that all the arms' prompts read or, if they share none, that any reads."""
    arms: list[str | None] = [*(rubric.compare or design.config.arms)] or [None]
    each = [[name for name in design.columns_asked_in(arm) if name != "id"] for arm in arms]
    in_any = tuple(dict.fromkeys(name for names in each for name in names))
    return tuple(name for name in in_any if all(name in names for names in each)) or in_any


def _notes_on_packets(design: Design, past: Past) -> Iterator[str]:
    """Say what an amendment of `show`, `hide` or `redact` does to each phase that has begun."""
    before, now = past.before, design.settled.presentation
    if not (now and before and before.config.review):
        return
    if now == (before.settled.presentation or Presentation.as_written(before.config.review)):
        return
    for phase in sorted(past.started):
        if phase in past.judged:
            yield f"The phase {phase} has verdicts, so its packets show what they did before."
        else:
            yield (
                f"The packets of the phase {phase} now follow the new show, hide and redact. A "
                "sheet that was made earlier cannot be imported; make it again."
            )


def _ask_for_clusters(design: Design, before: Design | None) -> None:
    """Raise InputError if the cases seem to come in groups, and the study says nothing of it."""
    if design.config.cluster is not None or not (column := _shared_text(design)):
        return
    if before and before.config.cluster is None and _shared_text(before):
        return  # it was frozen by a release that did not ask
    texts = len({case.cells.get(column) for case in design.cases.values()})
    raise InputError(
        f"{FILE}: the {len(design.cases):,} cases have only {texts:,} different texts in the "
        f"column {column}. Cases about one text tend to pass or fail together, so to count each "
        f'alone would overstate the evidence. At the top of {FILE}, write cluster = "{column}" to '
        "count each text once, or cluster = false if the cases really are independent"
    )


def _shared_text(design: Design) -> str | None:
    """Name a column of long texts that most cases share with some of the others, but not all."""
    controls = design.config.control_cases
    cases = [case for name, case in design.cases.items() if name not in controls]
    for column in design.asked_columns:
        texts = Counter(case.cells.get(column, "").strip() for case in cases)
        sharing = sum(
            count
            for text, count in texts.items()
            if len(text) >= _LONG_TEXT and 1 < count < len(cases)
        )
        if 2 * sharing > len(cases):
            return column
    return None


def _phases_with_a_family(design: Design, past: Past) -> Iterator[str]:
    before = past.before
    for phase in design.config.phases:
        members = _without_a_family(design, phase)
        if before and (phase in past.started or members == _without_a_family(before, phase)):
            if phase in before.settled.shared_family:
                yield phase
        elif members.total() > 1:
            yield phase


def _without_a_family(design: Design, phase: str) -> Counter[Hypothesis]:
    hypotheses = (each for each in design.config.hypotheses if each.phase == phase)
    return Counter(hypothesis_meaning(each) for each in hypotheses if each.needs_a_family)


def _vet_what_remains(design: Design, past: Past) -> Iterator[str]:
    """Say how many unseen cases each hypothesis has. Raise InputError if its test needs more."""
    for hypothesis in design.config.hypotheses:
        if hypothesis.phase in past.started or not (seen := design.seen(hypothesis.name)):
            continue
        tests = planned_tests(design, design.grid.values(), [hypothesis])
        remaining = len(frozenset().union(*(test.cases for test in tests)))
        left_out = (
            f"{hypothesis.name} leaves out {plural(len(seen), 'case')} as seen: tried or answered "
            "before it, its measure or its arms were last changed."
        )
        try:
            for test in tests:
                vet_planned(design, test)
        except ValueError as error:
            raise InputError(f"{FILE}: {error}. {left_out}") from None
        if remaining:
            yield f"{left_out} {remaining:,} remain for its confirmatory verdict."
        else:
            yield (
                f"{left_out} None remain, so it can get no confirmatory verdict. Before its phase "
                "begins, give that phase new cases."
            )
