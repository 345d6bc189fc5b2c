"""Asking a study's provider for help with the study itself, under the rules of a try.

The questions are the cases of a small study of their own, which is never frozen. Its calls have
the same login check, and are logged in the real study's `tries/`, so the next manifest discloses
them.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import to_builtins

from harness.api.registry import REGISTRY, open_record
from harness.api.tries import MOST_CASES, Tried, call_tries
from harness.errors import InputError
from harness.run.options import Observer, Options
from harness.run.trying import Unfrozen
from harness.settings import nearest
from harness.study.config import FILE, Config
from harness.study.draft import copy_files, drafted
from harness.study.frozen import check_no_record, is_frozen
from harness.study.inputs import Inputs

_CASES, _SYSTEM, _PROMPT = "cases.json", "system.md", "prompt.md"


class Questions(NamedTuple):
    provider: str
    system: str
    prompts: Mapping[str, str]
    """By the name under which each is disclosed. None may be the id of a case of the study."""


def chosen_provider(config: Config, name: str | None) -> str:
    """Return the provider that is named, or else the study's first."""
    if name is not None and name not in config.all_providers:
        raise InputError(f"--provider: there is no {name!r}; {nearest(name, config.all_providers)}")
    return name or config.providers[0]


def is_billed(config: Config, provider: str) -> bool:
    return REGISTRY.clients[config.all_providers[provider].client].billing == "api"


def ask(
    root: Path,
    config: Config,
    questions: Questions,
    options: Options,
    observer: Observer,
    allow_api: bool,
) -> Tried:
    """Make one call for each question. In a frozen rehearsal, its scripted model answers."""
    if len(questions.prompts) > MOST_CASES:
        raise InputError(f"a try takes at most {MOST_CASES} cases")
    record = open_record(root) if is_frozen(root) else None
    if not record:
        check_no_record(root)
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
        own_data = Inputs(root, {}).read_client_data()
        copy_files(own_data | _study_files(config, questions), Path(scratch))
        with drafted(Path(scratch), REGISTRY) as draft:
            design, frozen = draft.design, record.frozen if record else None
            if frozen and frozen.mode == "rehearsal":
                design.code = frozen.design.code
            order = list(questions.prompts)
            trials = sorted(design.grid.values(), key=lambda trial: order.index(trial.case))
            study = Unfrozen(root, design, trials, frozen)
            return call_tries(study, record, (), options, observer, allow_api)


def _study_files(config: Config, questions: Questions) -> dict[str, bytes]:
    name = questions.provider
    keys = {"name": "side-try", "cases": _CASES, "system": _SYSTEM, "prompt": _PROMPT}
    tables: dict[str, dict[str, object]] = {"": {**keys, "providers": [name], "cluster": False}}
    tables["[limits]"] = to_builtins(config.limits)
    if name in config.provider:
        tables[f"[provider.{json.dumps(name)}]"] = to_builtins(config.provider[name])
    lines = []
    for header, table in tables.items():
        lines.append(header)
        lines += (
            f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in table.items() if v is not None
        )
    cases = [{"id": case, "question": prompt} for case, prompt in questions.prompts.items()]
    return {
        FILE: "\n".join(lines).encode(),
        _CASES: json.dumps(cases).encode(),
        _SYSTEM: questions.system.encode(),
        _PROMPT: b"{{ question }}",
    }
