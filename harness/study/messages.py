"""Whether every text that a design would send can be made, and can be sent as it is."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from harness.canonical import sha256
from harness.errors import InputError
from harness.profiles import Profile, load_profile
from harness.settings import nearest
from harness.streams.allowlist import load_allowlist
from harness.study.config import check_known
from harness.study.design import PACKAGE, PREVIOUS, Design
from harness.study.grid import Trial
from harness.study.tables import column_name


def distinct_trials(design: Design) -> list[Trial]:
    """One trial for each text that the study sends."""
    return list({(t.phase, t.case, t.arm, t.hop): t for t in design.grid.values()}.values())


def vet_messages(design: Design) -> None:
    """Raise InputError, or ValueError for a fault in the study file."""
    profiles = _profiles(design)
    for trial in distinct_trials(design):
        _vet_placeholders(design, trial)
    for trial in (t for t in design.grid.values() if t.repeat == 1):
        message, profile = design.message(trial), profiles.get(design.called(trial))
        fault = profile.message_fault(*message) if profile else None
        if fault or not message.prompt.strip():
            raise InputError(f"case {trial.case}: its {fault or 'prompt is blank'}; change it")
    _vet_balance(design)


def doubts(design: Design) -> Iterator[str]:
    """What is allowed, but would waste the whole study if it is a slip."""
    config = design.config
    if config.dialogue:  # its setup and counterpart may tell cases and arms apart
        return
    sent: dict[str | None, dict[object, str]] = defaultdict(dict)
    for t in distinct_trials(design):
        sent[t.arm][t.phase, t.case, t.hop] = sha256("\0".join(design.message(t)))
    for one, other in itertools.combinations(sent, 2):
        shared = sent[one].keys() & sent[other].keys()
        if shared and all(sent[one][key] == sent[other][key] for key in shared):
            yield f"the arms {one} and {other} send exactly the same text"
    for arm, digests in sent.items():
        file = config.templates(arm)[1]
        if len(design.cases) > 1 and len(digests) > 1 and len(set(digests.values())) == 1:
            yield f"{file}: every case sends the same text; write a column as {{{{ name }}}}"
        shown = design.template(file).names
        for check in config.checks:
            if check.kind in ("contains", "equals", "number") and check.column in shown:
                yield f"{file}: it shows the model {check.column}, which {check.name} looks for"


def _profiles(design: Design) -> dict[str, Profile]:
    """Of every provider with a CLI, since any of them may judge, review or critique."""
    profiles = {}
    for name, provider in design.config.all_providers.items():
        if provider.client != "openai-api":
            profile, allowlist = provider.data_files
            profiles[name] = load_profile(design.inputs[profile], profile, provider.profile)
            load_allowlist(design.inputs[allowlist], allowlist)
    return profiles


def _vet_placeholders(design: Design, trial: Trial) -> None:
    chain = design.config.chain
    cells, variables = design.cases[trial.case].cells, design.variables(trial)
    for name in sorted(cells.keys() & variables.keys()):
        raise ValueError(f"{name!r} is both a variable and a column; rename one")
    known = {*cells, *variables, *([PACKAGE] if design.package(trial.case) else [])}
    if chain:
        check_known("chain.source", [column_name(chain.source)], cells)
        known = {*variables, PREVIOUS}
    for file in filter(None, design.config.templates(trial.arm)):
        _vet_template(design, file, known, trial)
    if chain and PREVIOUS not in design.templates(trial.arm)[1].names:
        raise ValueError("chain: the prompt needs {{ previous }}, the text that is handed on")


def _vet_template(design: Design, file: str, known: set[str], trial: Trial) -> None:
    template = design.template(file)
    for name in template.names:
        if name in known:
            continue
        cause = f"is no column or variable of case {trial.case}; {nearest(name, sorted(known))}"
        if trial.hop and name in design.cases[trial.case].cells:
            cause = "would show the case to every hop, which may see only {{ previous }}"
        raise InputError(f"{file}, line {template.line_of(name)}: {{{{ {name} }}}} {cause}")


def _vet_balance(design: Design) -> None:
    if not (balance := design.config.balance):
        return
    lengths: dict[tuple[str, str, int | None], dict[str | None, int]] = {}
    for trial in distinct_trials(design):
        if balance.arms is None or trial.arm in balance.arms:
            length = sum(map(len, design.message(trial)))
            lengths.setdefault((trial.phase, trial.case, trial.hop), {})[trial.arm] = length
    for (_, case, _), by_arm in lengths.items():
        short, long = min(by_arm, key=by_arm.__getitem__), max(by_arm, key=by_arm.__getitem__)
        if by_arm[long] > by_arm[short] * (1 + balance.within):
            raise ValueError(
                f"balance: in case {case}, arm {long} sends {by_arm[long]:,} characters and arm "
                f"{short} {by_arm[short]:,}, which is not within {balance.within:.0%}"
            )
