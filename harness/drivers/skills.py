"""A workspace's skills, and when the text of one has reached the model.

A CLI may load a skill itself, which its reader sees. Otherwise the model reads the file like any
other, by any command, so the only proof is the text in what a tool returned. A skill counts as read
once the model has been shown its opening, or half of it. A listing, its front matter, or a line
that a search found in a longer skill does not count.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

_FRONT_MATTER = re.compile(r"\A\ufeff?\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.M)
_TITLE = re.compile(r"""^name:[ \t]*(?:[>|]-?\s+)?["']?([^"'#\r\n]*)""", re.MULTILINE)
_HIDING_KEYS = re.compile(r"""^(["']?)(?=(paths|disable-model-invocation)\1[ \t]*:)""", re.M)
_DESCRIPTION = re.compile(r"""^["']?description["']?[ \t]*:""", re.MULTILINE)
_NOT_A_LETTER = re.compile(r"\\+[nrt]|[\W_]")
_OPENING_LINES = 20
_FEWEST_LETTERS = 12
"""A shorter text could be met by chance."""


@dataclass(frozen=True)
class Skill:
    name: str
    """Its folder's name, by which the record knows it."""
    text: str

    @property
    def title(self) -> str:
        """The `name` in its front matter, by which a CLI may list it instead."""
        found = _TITLE.search(front_matter(self.text))
        return found[1].strip() or self.name if found else self.name

    @property
    def lines(self) -> list[str]:
        """The letters of each distinct line below its front matter, or in it if none is below."""
        body = _FRONT_MATTER.sub("", self.text)
        text = body if _letters(body) else self.text
        return list(dict.fromkeys(filter(None, map(_letters, text.splitlines()))))

    def always_listed(self) -> str:
        """Return its text without the keys that keep it out of a CLI's first list of skills."""
        front = front_matter(self.text)
        return self.text.replace(front, _HIDING_KEYS.sub(r"\1unused-", front), 1)

    def flaw(self) -> str | None:
        """Return what is amiss in its file, for which a CLI may pass it over."""
        if self.text.startswith("\ufeff"):
            return "its SKILL.md starts with a byte order mark, so save it as plain UTF-8"
        if "\0" in self.text or "\ufffd" in self.text:
            return "its SKILL.md is not UTF-8"
        if not _DESCRIPTION.search(front_matter(self.text)):
            return "its SKILL.md does not start with front matter that has a `description`"
        return None


def skill_name(path: str) -> str | None:
    return path.split("/")[-2] if path.endswith("/SKILL.md") else None


def nested_skills(paths: Collection[str], folders: Collection[str]) -> list[str]:
    """Return the skills at any depth of these folders, wherever in a project those lie.

    A SKILL.md inside another skill, such as a template, is not one.
    """
    skills = [p for p in filter(skill_name, paths) if any(f"/{f}/" in f"/{p}" for f in folders)]
    tops = [path.removesuffix("SKILL.md") for path in skills]
    return [path for path in skills if sum(map(path.startswith, tops)) == 1]


def skills_among(files: Mapping[str, bytes]) -> tuple[Skill, ...]:
    """Return the skills in these files. One name comes twice if two CLIs get different texts."""
    named = ((skill_name(path), data) for path, data in sorted(files.items()))
    skills = (Skill(name, data.decode(errors="replace")) for name, data in named if name)
    return tuple(dict.fromkeys(skills))


def front_matter(text: str) -> str:
    """Return it as text, since the CLIs accept much that a YAML parser would refuse."""
    found = _FRONT_MATTER.match(text)
    return found[1] if found else ""


def folder_names(skills: Collection[Skill], name: str) -> set[str]:
    """Return the folder of the skill that has this name, as its folder's or else as its title."""
    by_folder = {skill.name for skill in skills if skill.name == name}
    return by_folder or {skill.name for skill in skills if skill.title == name}


def _letters(text: str) -> str:
    """What is left of a text however a tool numbers, indents or escapes its lines."""
    return _NOT_A_LETTER.sub("", text)


class SkillReading:
    """Follows the results of one agent's calls, in which a skill may arrive piece by piece."""

    def __init__(self, skills: Collection[Skill]) -> None:
        lines = {skill: skill.lines for skill in skills}
        pairs = {(skill.name, line) for skill in skills for line in lines[skill]}
        owners = Counter(line for _, line in pairs)
        self._lines: dict[Skill, list[str]] = {}
        self._indistinct: set[Skill] = set()
        """The skills whose text alone would not tell them from another, or from chance."""
        for skill in skills:
            own = [line for line in lines[skill] if owners[line] == 1]
            if sum(map(len, own)) < _FEWEST_LETTERS:
                self._indistinct.add(skill)
                own = lines[skill]
            self._lines[skill] = own
        self._shown: dict[Skill, set[str]] = defaultdict(set)

    def completed_by(self, asked: str, result: str) -> set[str]:
        """Return the names of the skills that count as read with this result, and did not before.

        `asked` is the call's arguments, as text.
        """
        letters, read = _letters(result) if self._lines else "", []
        for skill, lines in self._lines.items():
            if skill in self._indistinct and not _is_named(skill, f"{asked}\n{result}"):
                continue
            shown = self._shown[skill]
            shown.update(line for line in lines if line in letters)
            half = 2 * sum(map(len, shown)) >= sum(map(len, lines))
            if shown and (half or shown.issuperset(lines[:_OPENING_LINES])):
                read.append(skill)
        for skill in read:
            del self._lines[skill]
        return {skill.name for skill in read}


def _is_named(skill: Skill, text: str) -> bool:
    folder, title = re.escape(skill.name), re.escape(skill.title)
    return bool(re.search(rf"""(/{folder}|name: *\\?["']?{title})(?![\w-])""", text))
