"""What a repository tells coding agents, gathered so that an arm can have all of it, or none.

Notes are the files that some client reads by name, and whatever those link to or import.
"""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.kinds.agent.refusals import refusals
from harness.kinds.agent.reports import fits
from harness.kinds.agent.source.lines import PROSE_SUFFIXES, suffix, text_of
from harness.kinds.agent.trees import (
    LINK,
    PLAIN,
    File,
    Tree,
    is_portable,
    matches,
    parents,
    points_out,
    resolved,
)
from harness.study.providers import ClientFiles

_IMPORT = re.compile(r"```[\s\S]*?```|`[^`\n]*`|(?<!\S)@([\w~./-]*[\w/])")
_GRANT = re.compile(
    r"""^["']?(allowed[-_]?tools|hooks|mcpServers|permissionMode)["']? *:.*\n(?:[ \t-].*\n)*""",
    re.IGNORECASE | re.MULTILINE,
)
_FRONT_MATTER = re.compile(r"(\s*---\n)(.*?\n)(---.*)", re.DOTALL)
_THE_PROJECTS_OWN = ("README*", "CHANGE*")
"""A note may import these, but every arm keeps them, as they were at each task's commit."""
_MOST_HOPS = 8
_SHORTEST_COPY = 40


class Notes(NamedTuple):
    files: Tree
    """For the arm that has them: with no link, and where each client looks."""
    patterns: list[str]
    """What an arm must remove to have none."""
    remarks: list[str]
    """How `files` differs from what the repository has."""


def named_by_clients(clients: ClientFiles) -> list[str]:
    """Return patterns for every file and folder in which a client looks for notes, at any depth."""
    places = (*clients.instructions, *clients.skills)
    return list(dict.fromkeys(place.partition("/")[0] for place in places))


def gather_notes(files: Tree, clients: Mapping[str, ClientFiles]) -> Notes:
    """`files` is the whole of a commit, and `clients` has each client's own files by its name."""
    every = ClientFiles.joined(clients.values())
    found, behind, remarks = _followed(files, every)
    for path, file in found.items():
        if path.lower().endswith(".md"):
            found[path] = _made_harmless(path, file, remarks)
    for path, why in list(refusals(found, every)):
        if found.pop(path, None) and not matches(path, [f"*{each}" for each in every.settings]):
            remarks.append(f"{path} is left out: {why}")
    own = dict(found)
    for name, client in clients.items():
        if client.instructions:
            found |= _for_client(name, client, own, every, remarks)
    patterns = [*named_by_clients(every), *(f"/{glob.escape(path)}" for path in behind)]
    return Notes(dict(sorted(found.items())), patterns, remarks)


def notes_behind_others(files: Tree, clients: ClientFiles) -> list[str]:
    """Return the files and folders that are notes only because a note links to or imports them."""
    return _followed(files, clients)[1]


def _followed(files: Tree, clients: ClientFiles) -> tuple[Tree, list[str], list[str]]:
    """Return the notes with each link replaced by what it leads to, their sources, and remarks."""
    named = named_by_clients(clients)
    waiting = [path for path in files if matches(path, named) and is_portable(path)]
    found: Tree = {}
    behind, remarks, seen = [], [], set(waiting)
    while waiting:
        path = waiting.pop(0)
        contents = dict(_contents(files, path))
        if not contents:
            remarks.append(f"{path} is left out: it is a link to something that Git does not hold")
        found |= contents
        sources = [_real(files, path)] if files.get(path, File("", b"")).mode == LINK else []
        for place, file in contents.items():
            imported = (_real(files, target) for target in _imports(place, file))
            sources += (
                each for each in imported if each in files and suffix(each) in PROSE_SUFFIXES
            )
        for source in sources if contents else ():
            if source not in seen and not matches(source, (*named, *_THE_PROJECTS_OWN)):
                seen.add(source)
                behind.append(source)
                waiting.append(source)
    texts = {
        f.data for p, f in found.items() if suffix(p) == ".md" and len(f.data) > _SHORTEST_COPY
    }
    copies = (path for path, file in files.items() if file.data in texts and path not in found)
    behind += (path for path in copies if not matches(path, (*named, *_THE_PROJECTS_OWN)))
    return found, behind, remarks


def _real(files: Tree, path: str) -> str:
    """Follow the links on the way to a path. What comes back may not exist."""
    for _ in range(_MOST_HOPS):
        links = [
            each for each in (path, *parents(path)) if each in files and files[each].mode == LINK
        ]
        if not links:
            return path
        link = links[-1]
        path = resolved(link, files[link].data.decode(errors="replace")) + path.removeprefix(link)
    return ".."


def _contents(files: Tree, path: str, hops: int = 0) -> Iterator[tuple[str, File]]:
    """Yield the files that are seen at a path, or below it, when links are followed."""
    real = _real(files, path)
    if real in files:
        yield path, files[real]
    elif hops < 2:
        for inner in (each for each in files if each.startswith(f"{real}/")):
            place = path + inner.removeprefix(real)
            if is_portable(place):
                yield from _contents(files, place, hops + 1)


def _imports(path: str, file: File) -> list[str]:
    names = _IMPORT.findall(text_of(file)) if suffix(path) in PROSE_SUFFIXES else []
    return [resolved(path, name) for name in names if name]


def _made_harmless(path: str, file: File, remarks: list[str]) -> File:
    """Take out only what a freeze would refuse the whole file for."""
    text = original = text_of(file)
    if parts := _FRONT_MATTER.match(text):
        for key in _GRANT.findall(parts[2]):
            remarks.append(f"{path} is without its `{key}`, which would widen the sandbox")
        text = parts[1] + _GRANT.sub("", parts[2]) + parts[3]
    for name in re.findall(r"(?<!\S)@((?:~/|/|\.)\S*)", text):
        if name.startswith("~") or points_out(path, name):
            remarks.append(f"{path} no longer imports {name}, which is outside the repository")
            text = text.replace(f"@{name}", name)
    return file if text == original else file._replace(data=text.encode())


def _for_client(
    name: str, client: ClientFiles, notes: Tree, every: ClientFiles, remarks: list[str]
) -> Tree:
    """Return the files that give a client the notes which the repository has only for another."""
    added: Tree = {}
    for folder in dict.fromkeys(map(folder_of, notes)):
        here = [path for path in notes if folder_of(path) == folder]
        read = [path for path in here if _is_instruction(path, folder, client)]
        others = [
            path for path in here if _is_instruction(path, folder, every) and path not in read
        ]
        whole = "\n".join(_with_imports(path, notes) for path in read)
        if others and not read:
            place = posixpath.join(folder, client.instructions[0])
            text = "\n".join(dict.fromkeys(_with_imports(path, notes) for path in others))
            added[place] = File(PLAIN, text.encode())
            remarks.append(f"{place} is made from {', '.join(others)}, so that {name} has it too")
        elif unread := [p for p in others if _with_imports(p, notes).strip() not in whole]:
            remarks.append(f"{name} does not read {', '.join(unread)}, here as in your repository")
    had = {_skill_of(path, client.skills) for path in notes}
    for path, file in notes.items():
        if (skill := _skill_of(path, every.skills)) and skill not in had:
            inside = next(path.removeprefix(f) for f in every.skills if path.startswith(f"{f}/"))
            added.setdefault(client.skills[0] + inside, file)
    if skills := sorted({_skill_of(path, client.skills) for path in added} - {""}):
        remarks.append(f"{client.skills[0]} has a copy of {', '.join(skills)}, for {name}")
    return added


def folder_of(path: str) -> str:
    """Return the folder that a note is about, which is above any client's own folder."""
    return posixpath.dirname(re.sub(r"(^|/)\.[^/]+/.*", r"\1", path))


def _is_instruction(path: str, folder: str, client: ClientFiles) -> bool:
    inside = path.removeprefix(f"{folder}/") if folder else path
    return any(fits(inside, pattern) for pattern in client.instructions)


def _skill_of(path: str, folders: Sequence[str]) -> str:
    inside = (path.removeprefix(f"{each}/") for each in folders if path.startswith(f"{each}/"))
    return next(inside, "").partition("/")[0]


def _with_imports(path: str, notes: Tree, above: tuple[str, ...] = ()) -> str:
    """Return a note's text with each note that it imports written out, as only some clients do."""

    def written_out(match: re.Match[str]) -> str:
        target = resolved(path, match[1]) if match[1] else ""
        if target not in notes or target in (path, *above) or len(above) > _MOST_HOPS:
            return match[0]
        return _with_imports(target, notes, (*above, path)).strip()

    return _IMPORT.sub(written_out, text_of(notes[path]))
