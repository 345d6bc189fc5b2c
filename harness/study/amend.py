"""Amendments: free for a phase with no attempt, and unable to alter what a started one sends."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.errors import InputError, RefusedError
from harness.plurals import first_few, plural
from harness.settings import nearest
from harness.study import manifest, tries
from harness.study.commits import bind_sources, match_commit
from harness.study.config import FILE
from harness.study.design import Design
from harness.study.difference import differences
from harness.study.draft import drafted
from harness.study.freeze import Registration
from harness.study.frozen import Frozen, callees, carry_over, with_providers
from harness.study.grade import Grades, grades_as_json
from harness.study.grid import HELD_OUT, Trial
from harness.study.manifest import Mend
from harness.study.meaning import check_meaning, playing_code
from harness.study.seen import Past
from harness.study.settling import settle

_NOT_SENT = (
    "limits.",
    "checks",
    "measures",
    "hypotheses",
    "rules",
    "review",
    "ablate.measures",
    "ladder",
    "balance",
    "cluster",
)


@dataclass(frozen=True)
class History:
    """What the record says that an amendment must respect."""

    started: Collection[str]
    """The phases that have attempts."""
    models: Mapping[str, Collection[str]]
    """For each provider, the models that have answered."""
    settled: Collection[Mend] = ()
    """Each provider with each phase in which it has answered, or is past a sequential look."""
    awaited: Collection[Mend] = ()
    """Those that a first look waits for. Any amendment mends them, or it might wait for ever."""
    regraded: Mapping[str, Grades] = field(default_factory=dict)
    """By attempt, the grades that today's built-in checks give otherwise than earlier ones did."""
    sent_unfilled: int = 0
    answered: Collection[Trial] = ()
    passed_level: str | None = None
    """The level at which the ladder passed, if it has."""
    judged: Collection[str] = ()
    """The phases in which a model or a person has given a verdict on some packet."""


def amend(
    frozen: Frozen, why: str, history: History, waive: Sequence[str] = (), commit: str | None = None
) -> Registration:
    """Add a manifest for the working copies."""
    if not why.strip():
        raise InputError("--why: say what changed and why; it is published with the results")
    used = frozen.used_cases(history.started)
    with drafted(frozen.root, frozen.registry, frozen.design, used=used) as draft:
        design, settled = settle_after(frozen, draft.design, history)
        amendment, notes = propose(frozen, design, history, why, waive)
        frozen.check_size(design, amendment)
        described = manifest.describe(
            design,
            frozen.mode,
            commit=None if commit is None else match_commit(frozen.root, commit, draft),
            in_process=frozen.manifests[0].in_process,
            amendment=amendment,
            earlier=frozen.designs,
        )
        disclosed = frozen.manifests[-1].tries
        described = replace(
            described,
            tries=tries.disclose(frozen.root, disclosed),
            sources=bind_sources(frozen.root, design, frozen.mode, frozen),
        )
        notes += tries.notes(described.tries, disclosed, design)
        digest = manifest.write(frozen.root, design, described)
        return Registration(digest, (*draft.warnings, *notes, *settled))


def settle_after(frozen: Frozen, draft: Design, history: History) -> tuple[Design, list[str]]:
    """Settle a draft in the light of all that the study has tried and answered so far."""
    read: dict[Design, set[str]] = defaultdict(set)
    for trial in history.answered:
        read[frozen.designs[trial.source]].add(trial.case)
    disclosed = [each.tries for each in frozen.manifests]
    disclosed.append(tries.disclose(frozen.root, disclosed[-1]))
    known: set[tries.Try] = set()
    for design, made in zip((*frozen.designs, draft), disclosed, strict=True):
        read[design].update(tries.tried_cases(set(made) - known))
        known.update(made)
    # A replication has read nothing itself, but keeps what its original had seen.
    read[frozen.designs[0]].update(*frozen.designs[0].settled.seen.values())
    past = Past(
        read={design: cases for design, cases in read.items() if cases},
        before=frozen.design,
        started=history.started,
        judged=history.judged,
        pinned=_pinned(frozen, draft, history),
        passed_level=history.passed_level,
    )
    return settle(draft, past)


def propose(
    frozen: Frozen, new: Design, history: History, why: str = "", waive: Sequence[str] = ()
) -> tuple[manifest.Amendment, list[str]]:
    """The amendment that would lead to `new`, and what to say of it. Raises if it is refused."""
    old, started, pinned = frozen.design, history.started, _pinned(frozen, new, history)
    mended = _mended(frozen, new, history, pinned)
    notes = list(_vet_started_phases(frozen, new, started, pinned, mended))
    notes += (
        f"{each.provider} has not answered yet in the phase {each.phase}, so its latest settings "
        "apply there. The next sweep runs its lost trials again."
        for each in mended
    )
    _vet_held_out(frozen, new, started)
    _vet_controls(frozen, new, waive, bool(started))
    _vet_stopping(frozen, new, started)
    post_hoc = _changed_checks(frozen, new, started) if started else []
    if post_hoc:
        notes.append(
            f"Checks changed after answers were seen: {', '.join(post_hoc)}. A phase that has "
            "begun is still graded by its original checks. `harness regrade` adds the new grades "
            "beside the old ones, marked post hoc."
        )
    if changes := sum(map(len, history.regraded.values())):
        notes.append(regraded_notice(changes))
    if history.sent_unfilled:
        notes.append(unfilled_notice(history.sent_unfilled))
    names = sorted(old.inputs.keys() | new.inputs.keys())
    changed = [name for name in names if old.inputs.digest(name) != new.inputs.digest(name)]
    changed += (name for kind in old.kinds for name in kind.drift(old, frozen.root))
    amendment = manifest.Amendment(
        previous_sha256=frozen.sha256,
        why=why,
        changed=tuple(changed),
        started_phases=tuple(sorted(started)),
        post_hoc_checks=tuple(post_hoc),
        pinned_providers=tuple(pinned),
        waived_controls=tuple(waive),
        mended=tuple(mended),
        regraded={path: grades_as_json(grades) for path, grades in history.regraded.items()},
        sent_unfilled=history.sent_unfilled,
    )
    return amendment, notes


def regraded_notice(changes: int) -> str:
    return (
        "The study went on under a newer version of the built-in checks. Its stored answers were "
        f"graded again, so that one rule covers them all, and {plural(changes, 'grade')} changed. "
        "The receipts keep the original grades."
    )


def unfilled_notice(answers: int) -> str:
    return (
        "An earlier release left a placeholder unfilled in the prompt of "
        f"{plural(answers, 'answer')}. Later calls have it filled in."
    )


def _pinned(frozen: Frozen, new: Design, history: History) -> list[str]:
    """Providers that began on their CLI's default, and now name a model that it gave them."""
    began = {frozen.source(t) for t in frozen.trials.values() if t.phase in history.started}
    return [
        name
        for name, provider in sorted(new.config.all_providers.items())
        if provider.model in history.models.get(name, ())
        and not any(d.config.all_providers.get(name, provider).model for d in began)
    ]


def _mended(frozen: Frozen, new: Design, history: History, pinned: Collection[str]) -> list[Mend]:
    """Providers whose settings change, with each started phase in which they have no answer."""
    before, after = frozen.design.config.all_providers, new.config.all_providers
    changed = {name for name in before.keys() & after.keys() if before[name] != after[name]}
    called = dict.fromkeys(
        Mend(name, trial.phase)
        for trial in (frozen.trials.values() if changed else ())
        if trial.phase in history.started
        for name in callees(frozen.source(trial), trial)
        if name in changed and name not in pinned
    )
    called |= dict.fromkeys(each for each in history.awaited if each.provider in after)
    return [each for each in called if each not in history.settled]


def _vet_started_phases(
    frozen: Frozen,
    new: Design,
    started: Collection[str],
    pinned: Collection[str],
    mended: Sequence[Mend],
) -> Iterator[str]:
    """Phases share their files, so a change is taken as meant for those that have not started.

    If it would alter none of those, it can only be meant for a started one, and is refused.
    """

    def differs(one: Design, other: Design, t: Trial) -> bool:
        return t.key not in other.grid or one.sends(t, pinned) != other.sends(t, pinned)

    @functools.cache
    def as_mended(design: Design, phase: str | None = None) -> Design:
        names = [each.provider for each in mended if phase in (None, each.phase)]
        return with_providers(design, {name: new.config.all_providers[name] for name in names})

    old, trials = as_mended(frozen.design), carry_over(frozen.trials, started, new).values()
    kept = [trial for trial in frozen.trials.values() if trial.phase in started]
    outdated = {
        t.key: t.phase for t in kept if differs(as_mended(frozen.source(t), t.phase), new, t)
    }
    altered = [t for t in kept if t.key in outdated and t.key in old.grid and differs(old, new, t)]
    unstarted = new.config.phases.keys() - {*started}
    if altered and not any(
        t.phase in unstarted and differs(one, other, t)
        for one, other in ((new, old), (old, new))  # the second finds trials that are dropped
        for t in one.grid.values()
    ):
        raise _refusal(old, new, altered[0])
    added = [t for t in trials if t.added and t.source == new.number]
    behind = sorted(set(outdated.values()))
    for trial in added:
        if trial.phase in behind:
            raise RefusedError(
                f"the phase {trial.phase} began with other inputs, so {trial.id} cannot join it; "
                "put new trials in a new phase"
            )
    for phase in behind:
        yield f"The phase {phase} has attempts, so it keeps the inputs that it began with."
    if started and old.converses and playing_code(old) != playing_code(new):
        yield "Phases with attempts keep the setup, tools and counterpart that they began with."
    if added:
        yield (
            f"This adds {plural(len(added), 'trial')} to a phase that has already begun. Added "
            "trials count as exploratory."
        )


def _vet_held_out(frozen: Frozen, new: Design, started: Collection[str]) -> None:
    pilots = set(filter(frozen.design.config.spares_held_out, started))
    piloted = dict.fromkeys((t.case, t.phase) for t in frozen.trials.values() if t.phase in pilots)
    for name, phase in piloted:
        if (case := new.cases.get(name)) and HELD_OUT in case.tags:
            raise RefusedError(
                f"case {name} is in the phase {phase}, which has already begun, so it is too late "
                f"to tag it {HELD_OUT}; remove the tag"
            )


def _refusal(old: Design, new: Design, trial: Trial) -> RefusedError:
    """It names the changes that could bear on the trial."""
    others = old.config.all_providers.keys() - set(callees(old, trial))
    unsent = tuple(f"{FILE}: {key}" for key in (*_NOT_SENT, *(f"provider.{n}." for n in others)))
    found = [each for each in differences(old, new) if not each.place.startswith(unsent)]
    lines = first_few([each.describe("the frozen study", "the working copy") for each in found], 5)
    effect = "change what it sends for" if trial.key in new.grid else "drop"
    return RefusedError(
        f"the phase {trial.phase} has attempts, and this would {effect} its trial "
        f"{trial.provider}/{trial.id}:" + "".join(f"\n  {line}" for line in lines) + "\n"
        "Undo that, or put the change in a new phase."
    )


def waivable(frozen: Frozen) -> list[str]:
    """Each control, as PROVIDER/CASE."""
    controls = frozen.design.config.control_cases
    return sorted({f"{t.provider}/{t.case}" for t in frozen.trials.values() if t.case in controls})


def _vet_controls(frozen: Frozen, new: Design, waive: Sequence[str], started: bool) -> None:
    known = waivable(frozen)
    for name in waive:
        if name not in known:
            raise InputError(
                f"--waive: {name!r} is not a control, named as PROVIDER/CASE; "
                f"{nearest(name, known)}"
            )
    if started and (frozen.design.config.controls_gate, new.config.controls_gate) == (
        "all",
        "provider",
    ):
        raise RefusedError(
            'controls_gate = "all" cannot be dropped once calls are made; keep it. To go on '
            "without a control, use --waive PROVIDER/CASE, which the report will show"
        )
    for case in frozen.design.config.control_cases:
        if started and case not in new.config.control_cases:
            raise RefusedError(
                f"the control {case} cannot be dropped once calls are made; keep it. To go on "
                f"without it, use --waive PROVIDER/{case}, which the report will show"
            )


def _vet_stopping(frozen: Frozen, new: Design, started: Collection[str]) -> None:
    for phase in sorted(set(started) & new.config.phases.keys()):
        before, after = (d.config.sequential(phase) for d in (frozen.registered(phase), new))
        if (before and before.name) != (after and after.name):
            raise RefusedError(
                f"the phase {phase} has attempts, so sequential = true can no longer be added to "
                "or dropped from its hypotheses. Undo that, or use a new phase."
            )


def _changed_checks(frozen: Frozen, new: Design, started: Collection[str]) -> list[str]:
    old = frozen.design
    seen = {trial.case for trial in frozen.trials.values() if trial.phase in started}
    cases = sorted(seen & old.cases.keys() & new.cases.keys())
    names = dict.fromkeys(old.check_names + new.check_names)
    return [n for n in names if check_meaning(old, n, cases) != check_meaning(new, n, cases)]
