"""One version of a study's inputs, parsed. Only `code` runs anything of the study's own."""

import json
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.canonical import Json, compact, sha256
from harness.conversation import SCHEMA_REQUEST
from harness.errors import InputError
from harness.study.cases import Case, folder_name
from harness.study.code import Code
from harness.study.config import FILE, Hop, read_config
from harness.study.grid import Key, Trial, build_grid
from harness.study.tables import column_name
from harness.study.template import Template
from harness.study.text import decode

INPUTS = "inputs/"
RESOLVED = "derived/design.json"
PREVIOUS, PACKAGE = "previous", "package"
SCHEMA_CHECK, WORD_LIMIT_CHECK = "schema", "word_limit"


class Message(NamedTuple):
    """What a trial sends first."""

    system: str
    prompt: str


def built_package(case_id: str) -> str:
    return f"packages/{folder_name(case_id)}.json"


def with_schema(prompt: str, schema: Json) -> str:
    """The prompt of `direct` mode, which has no other way to show the schema."""
    return f"{prompt}\n\n{SCHEMA_REQUEST}\n{json.dumps(schema, ensure_ascii=False)}"


class Design:
    """`files` are keyed as in a manifest: `inputs/...` as authored, `derived/...` by the freeze."""

    def __init__(self, files: Mapping[str, bytes], folder: Path, number: int = 0) -> None:
        self.files, self.folder, self.number = files, folder, number
        self.inputs = {
            path.removeprefix(INPUTS): data
            for path, data in files.items()
            if path.startswith(INPUTS)
        }
        self.config = read_config(self.inputs[FILE])
        self._templates: dict[str | None, Template] = {None: Template("")}

    @cached_property
    def _resolved(self) -> Json:
        resolved: Json = json.loads(self.files[RESOLVED])
        return resolved

    @cached_property
    def cases(self) -> dict[str, Case]:
        return {cells["id"]: Case(cells) for cells in self._resolved["cases"]}

    @cached_property
    def grid(self) -> dict[Key, Trial]:
        return build_grid(self.config, self.cases, self.number)

    @cached_property
    def code(self) -> Code:
        return Code(self.inputs, self.folder / INPUTS)

    @cached_property
    def schema(self) -> Json | None:
        file = self.config.schema
        return json.loads(self.text(file)) if file else None

    @property
    def code_checks(self) -> list[str]:
        return list(self._resolved["checks"])

    @property
    def check_names(self) -> list[str]:
        config = self.config
        limited = config.chain and any(hop.words for hop in config.chain.hops)
        return [
            *([SCHEMA_CHECK] if config.schema else []),
            *([WORD_LIMIT_CHECK] if limited else []),
            *(check.name for check in config.checks),
            *self.code_checks,
        ]

    def text(self, file: str) -> str:
        return decode(self.inputs[file], file)[0]

    def template(self, file: str | None) -> Template:
        if file and file not in self._templates:
            self._templates[file] = Template(self.text(file))
        return self._templates[file]

    def templates(self, arm: str | None) -> tuple[Template, Template]:
        system, prompt = self.config.templates(arm)
        return self.template(system), self.template(prompt)

    def hop(self, trial: Trial) -> Hop:
        chain = self.config.chain
        return chain.hops[trial.hop - 1] if chain and trial.hop else Hop()

    def called(self, trial: Trial) -> str:
        """The provider that answers: the trial's own, unless its hop names another."""
        return self.hop(trial).provider or trial.provider

    def variables(self, trial: Trial) -> dict[str, str]:
        values: dict[str, str] = dict(self._resolved["variables"][trial.phase][trial.arm or ""])
        if trial.hop:
            hop = self.hop(trial)
            own = {"hop": trial.hop, **({"words": hop.words} if hop.words else {}), **hop.variables}
            values |= {column_name(name): str(value) for name, value in own.items()}
        return values

    def package(self, case_id: str) -> bytes | None:
        """A case's evidence package, in its original form."""
        path = self._resolved["packages"].get(case_id)
        return self.files[path] if path else None

    def sent_package(self, case_id: str) -> bytes | None:
        """The package as the model gets it. A compact form is proved to expand, every time."""
        package = self.package(case_id)
        if package is None or not (self.config.evidence and self.config.evidence.compact):
            return package
        from harness.evidence.compact import expand

        packet = self.files[f"derived/compact/{built_package(case_id)}"]
        if expand(packet) != package:
            raise InputError(f"case {case_id}: the compact form does not expand to its package")
        return packet

    def source_text(self, trial: Trial) -> str:
        """What the first hop of a chain is handed."""
        chain = self.config.chain
        return self.cases[trial.case].cells[column_name(chain.source)] if chain else ""

    def message(self, trial: Trial, previous: str | None = None) -> Message:
        """The exact text. `previous` is the answer of the hop before, for hops after the first."""
        values = {**self.cases[trial.case].cells, **self.variables(trial)}
        if trial.hop:
            values[PREVIOUS] = self.source_text(trial) if previous is None else previous
        if (package := self.sent_package(trial.case)) is not None:
            values[PACKAGE] = decode(package, f"the package of case {trial.case}")[0]
        system, prompt = (template.fill(values) for template in self.templates(trial.arm))
        if self.schema is not None and self.config.answer_mode == "direct":
            prompt = with_schema(prompt, self.schema)
        return Message(system, prompt)

    def sends(self, trial: Trial, pinned: Collection[str] = ()) -> str:
        """A digest of all that the study's data decides about a trial's requests."""
        config = self.config
        names = [self.called(trial), *([config.judge] if config.judge else [])]
        providers = {name: config.all_providers[name] for name in names}
        facts: list[object] = [
            self.message(trial),
            [(p.client, p.effort, p.base_url) for p in providers.values()],
            [p.model for name, p in providers.items() if name not in pinned],
            self.schema and (self.schema, config.answer_mode, config.formatter_tries),
        ]
        if config.dialogue:
            facts += self.cases[trial.case].cells, self.variables(trial), vars(config.dialogue)
        return sha256(compact(facts))
