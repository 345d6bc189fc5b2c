"""The prompts in a skill's `evals/`: work with statements to judge it by, and trigger sets.

No standard fixes these files, so an entry is known by its keys, in whichever file it stands. One
with `should_trigger` is a trigger prompt. One with statements or an expected output is a piece of
work. An entry may be both.
"""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from harness.errors import InputError
from harness.kinds.agent.conduct.grading import yes_or_no
from harness.kinds.agent.skill_study.folder import EVALS, SkillFolder
from harness.kinds.agent.trees import Tree, overlaid
from harness.plurals import first_few
from harness.study.rubric import MOST_CRITERIA
from harness.study.tables import column_name, excerpt, read_table
from harness.study.text import decode

MOST_BYTES, MOST_ENTRIES, LONGEST_TEXT = 2 << 20, 1_000, 100_000
"""The first is for each file, and the second for all of them together."""
_SUITE = f"{EVALS}/evals.json"
_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")
_SHOULD, _SHOULD_NOT = "should_trigger", "should_not_trigger"
_PROMPTS, _STATEMENTS = ("prompt", "query"), ("assertions", "expectations")
_WORDINGS = ("text", "description", "assertion", "expectation", "check")
"""The keys under which a statement that is an object has its words."""
_LABELS = ("id", "name", "skill_name", "skill", "version", "description", "schema")
"""These only say what a thing is called or is for, so nothing is lost with them."""
_READ = (*_PROMPTS, *_STATEMENTS, _SHOULD, "expected_output", "files", *_LABELS)


class Trigger(NamedTuple):
    prompt: str
    should_load: bool


class Work(NamedTuple):
    label: str
    """Its id, as its author gave it, or else its place in its file."""
    prompt: str
    expected: str
    statements: tuple[str, ...]
    files: Tree
    """What the agent starts with."""


class Suite(NamedTuple):
    work: list[Work]
    triggers: list[Trigger]


class _Entry(NamedTuple):
    file: str
    number: int
    place: str
    keys: Mapping[str, object]

    def text(self, key: str) -> str:
        return _text(self.keys.get(key), f"{self.place}: {key}")

    def items(self, key: str) -> list[object]:
        """Return a list's items. A text in its place is read as one item to a line."""
        value = self.keys.get(key)
        if isinstance(value, list):
            return value
        if value is None or isinstance(value, str):
            return [line for line in (value or "").splitlines() if line.strip()]
        raise InputError(f'{self.place}: {key} must be a list, such as ["first", "second"]')


def read_suite(skill: SkillFolder, gaps: list[str]) -> Suite:
    """Raise InputError if a file is malformed, or if none has a prompt that can be used."""
    return _Reader(skill, gaps).read()


class _Reader:
    def __init__(self, skill: SkillFolder, gaps: list[str]) -> None:
        self._skill, self._gaps = skill, gaps
        self._unused = {path for path in skill.files if path.startswith(f"{EVALS}/")}
        self._work: list[Work] = []
        self._triggers: dict[str, tuple[bool, str]] = {}
        """By prompt, whether it should load the skill, and the place that says so."""

    def read(self) -> Suite:
        files = [path for path in sorted(self._unused) if self._holds_prompts(path)]
        self._unused.difference_update(files)
        entries: list[_Entry] = []
        for path in files:
            entries += self._entries(path)
            if len(entries) > MOST_ENTRIES:
                raise InputError(
                    f"{self._skill.path / path}: a skill may have at most {MOST_ENTRIES:,} "
                    "prompts in all; remove some"
                )
        for entry in entries:
            self._add(entry)
        unread = Counter((e.file, key) for e in entries for key in e.keys if key not in _READ)
        for (file, key), count in unread.items():
            self._gaps.append(f"{file}: the key {excerpt(key)} is not read (in {count:,} of them)")
        if self._unused:
            self._gaps.append(f"not read: {', '.join(first_few(sorted(self._unused), 5))}")
        if not (self._work or self._triggers):
            advice = (
                f"{self._skill.path}: it has no prompt to try. Write {_SUITE}, or a trigger set "
                f'such as {EVALS}/triggers.json: [{{"query": "...", "{_SHOULD}": true}}]'
            )
            raise InputError("\n".join([*self._gaps, advice]))
        triggers = [Trigger(prompt, should) for prompt, (should, _) in self._triggers.items()]
        return Suite(self._work, triggers)

    def _holds_prompts(self, path: str) -> bool:
        """Any other file in the folder may be a task's input, which need not be well formed."""
        if posixpath.dirname(path) != EVALS or not path.lower().endswith(_SUFFIXES):
            return False
        content = self._skill.files[path].data.replace(b"\0", b"")  # UTF-16 has these
        return path.lower() == _SUITE or bool(re.search(rb"(?i)should.?(not.?)?trigger", content))

    def _entries(self, path: str) -> Iterator[_Entry]:
        data, file = self._skill.files[path].data, str(self._skill.path / path)
        if len(data) > MOST_BYTES:
            raise InputError(f"{file}: it may have at most {MOST_BYTES >> 20} MiB; split it")
        if not path.lower().endswith(".json"):
            table = read_table(data, file, expect=(*_PROMPTS, _SHOULD))
            self._gaps += table.warnings
            for number, row in enumerate(table.rows, 1):
                yield _Entry(path, number, row.place, _with_plain_keys(row.cells, row.place))
            return
        for number, (where, item) in enumerate(self._items(_parse(data, file), path), 1):
            if not isinstance(item, dict):
                raise InputError(f'{file}, {where}: expected an object, as in {{"prompt": "..."}}')
            place = f"{file}, {where}"
            yield _Entry(path, number, place, _with_plain_keys(item, place))

    def _items(self, content: object, path: str) -> Iterator[tuple[str, object]]:
        """Yield the items of a list, or of each list in an object, with their places."""
        file = self._skill.path / path
        if isinstance(content, list):
            yield from ((f"item {number}", item) for number, item in enumerate(content, 1))
            return
        if not isinstance(content, dict):
            raise InputError(f'{file}: expected a list, or an object with one under "evals"')
        for key, value in _with_plain_keys(content, str(file)).items():
            items = value if isinstance(value, list) else []
            if key in (_SHOULD, _SHOULD_NOT) and items:
                objects = (each if isinstance(each, dict) else {"query": each} for each in items)
                items = [{_SHOULD: key == _SHOULD} | each for each in objects]
            elif key != "evals" and not any(map(_has_a_prompt, items)):
                items = []
            if not items and value and key not in _LABELS:
                self._gaps.append(f"{path}: the key {excerpt(key)} is not read")
            yield from ((f"item {n} of {key}", item) for n, item in enumerate(items, 1))

    def _add(self, entry: _Entry) -> None:
        prompts = {text for key in _PROMPTS if (text := entry.text(key))}
        if len(prompts) != 1:
            fault = 'its "prompt" and "query" differ' if prompts else 'it has no "prompt"'
            raise InputError(f"{entry.place}: {fault}; give it one")
        prompt, statements = prompts.pop(), self._statements(entry)
        expected = entry.text("expected_output")
        if re.match(r"/[\w:-]+(\s|$)", prompt):
            self._note(entry, "its slash command is sent as plain text, which no CLI will expand")
        if _SHOULD in entry.keys:
            self._add_trigger(entry, prompt)
        elif not statements and expected:
            self._note(entry, "it has no statements, so its expected output is the only one")
            statements = (" ".join(expected.split()),)
        elif not statements:
            self._note(entry, "it is left out, as it has nothing to judge the work by")
        if statements and (files := self._inputs(entry, prompt)) is not None:
            self._work.append(Work(_label(entry), prompt, expected, statements, files))

    def _add_trigger(self, entry: _Entry, prompt: str) -> None:
        value = entry.keys[_SHOULD]
        if (should := yes_or_no(str(value))) is None:
            given = excerpt(value if isinstance(value, str) else json.dumps(value))
            raise InputError(f"{entry.place}: {_SHOULD} is {given}; write true or false")
        if entry.items("files"):
            self._note(entry, "it is no trigger prompt here, as those are asked without files")
        elif prompt not in self._triggers:
            self._triggers[prompt] = should, entry.place
        elif self._triggers[prompt][0] == should:
            self._note(entry, "it repeats an earlier trigger prompt, which is counted once")
        else:
            raise InputError(
                f"{entry.place}: {_SHOULD} contradicts that of the same prompt in "
                f"{self._triggers[prompt][1]}; remove one"
            )

    def _statements(self, entry: _Entry) -> tuple[str, ...]:
        found = []
        for key in _STATEMENTS:
            for number, item in enumerate(entry.items(key), 1):
                words = self._words_of(entry, item) if isinstance(item, dict) else item
                found.append(" ".join(_text(words, f"{entry.place}: {key}[{number}]").split()))
        statements = tuple(dict.fromkeys(filter(None, found)))
        if len(statements) > MOST_CRITERIA:
            raise InputError(
                f"{entry.place}: it has {len(statements):,} statements, and a reviewer is asked "
                f"at most {MOST_CRITERIA}; remove some"
            )
        return statements

    def _words_of(self, entry: _Entry, statement: Mapping[str, object]) -> object:
        """One with a `type` is a rule for some other program, whose `text` may be only a word."""
        key = next((key for key in _WORDINGS if statement.get(key)), None)
        whole = json.dumps(statement, ensure_ascii=False)[:200]
        if key is None or ("type" in statement and len(str(statement[key]).split()) < 3):
            self._note(entry, f"{whole} is left out, as it is no statement in words")
            return None
        if statement.keys() - {key, *_LABELS}:
            self._note(entry, f"only the {key} of {whole} is kept, for a reviewer to judge")
        return statement[key]

    def _inputs(self, entry: _Entry, prompt: str) -> Tree | None:
        """Return an entry's input files, by their paths in its workspace, or None if one lacks."""
        inputs: Tree = {}
        for item in entry.items("files"):
            listed = item.replace("\\", "/").strip() if isinstance(item, str) else json.dumps(item)
            if not (found := self._input(posixpath.normpath(listed), prompt)):
                lacking = f"the skill's folder has no input {excerpt(listed)}"
                self._note(entry, f"it is left out, as {lacking}")
                return None
            if any(inputs.get(path, file) != file for path, file in found.items()):
                raise InputError(f"{entry.place}: two of its files would lie at one path")
            inputs = overlaid(inputs, found)
        return inputs

    def _input(self, listed: str, prompt: str) -> Tree:
        """Find a file or folder. It keeps `evals/files/` in its path only if the prompt does."""
        place = listed if listed in prompt else re.sub(r"^(evals/)?(files/|fixtures/)?", "", listed)
        for source in (listed, f"{EVALS}/{listed}", f"{EVALS}/files/{listed}"):
            paths = [path for path in self._skill.files if f"{path}/".startswith(f"{source}/")]
            if paths and not any(map(self._holds_prompts, paths)):
                self._unused.difference_update(paths)
                return {place + p.removeprefix(source): self._skill.files[p] for p in paths}
        return {}

    def _note(self, entry: _Entry, what: str) -> None:
        self._gaps.append(f"{entry.file}, entry {_label(entry)}: {what}")


def _parse(data: bytes, file: str) -> object:
    def without_doubles(pairs: list[tuple[str, object]]) -> dict[str, object]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise InputError(f"{file}: an object has the key {excerpt(key)} twice; remove one")
        return dict(pairs)

    try:
        return json.loads(decode(data, file), object_pairs_hook=without_doubles)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {error.lineno}, column {error.colno}: this is not valid JSON "
            f"({error.msg.removesuffix(' at')}). Correct it; JSON needs double quotes, and allows "
            "no comments or trailing commas."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{file}: it is nested too deeply, or has too long a number") from None


def _with_plain_keys(item: Mapping[str, object], place: str) -> dict[str, object]:
    """Return an object with `shouldTrigger` and `Should trigger` spelt as `should_trigger`."""
    spelt = (column_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[-$]", " ", key)) for key in item)
    plain = dict(zip(spelt, item.values(), strict=True))
    if len(plain) < len(item):
        raise InputError(f"{place}: two keys differ only in how they are spelt; remove one")
    return plain


def _has_a_prompt(item: object) -> bool:
    return isinstance(item, dict) and any(column_name(key) in _PROMPTS for key in item)


def _text(value: object, place: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise InputError(f"{place} must be text in double quotes")
    if len(value) > LONGEST_TEXT:
        raise InputError(f"{place} may have at most {LONGEST_TEXT:,} characters; shorten it")
    if re.search("[\0\ud800-\udfff]", value):
        raise InputError(f"{place} holds a NUL or half of a character; remove that escape")
    return value.replace("\r\n", "\n").strip()


def _label(entry: _Entry) -> str:
    given = entry.keys.get("id")
    return str(given)[:40] if isinstance(given, str | int) and given != "" else str(entry.number)
