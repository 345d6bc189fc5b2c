"""The files that an arm adds to an agent's workspace, as an ablation reads and trims them."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from harness.study.variants import Part, cut

_MOST_LINKS = 40


@dataclass(frozen=True)
class Overlay:
    """Every path here is from the top of the study, and so starts with `folder`."""

    folder: str
    files: Mapping[str, bytes]
    links: Mapping[str, str]
    """Where each leads, as it is written."""
    runnable: Collection[str] = ()

    def inner(self, path: str) -> str:
        """Return a path as the agent sees it."""
        return path.removeprefix(f"{self.folder}/")

    def real(self, path: str) -> str:
        """Follow every link on a path. One CLI's notes are often links to the other's."""
        for _ in range(_MOST_LINKS):
            link = next((each for each in self.links if is_within(path, each)), None)
            if link is None:
                break
            target = posixpath.join(posixpath.dirname(link), self.links[link])
            path = posixpath.normpath(target + path.removeprefix(link))
        return path

    def names_in(self, folder: str) -> list[str]:
        inside = f"{self.real(folder)}/"
        paths = (path for path in (*self.files, *self.links) if path.startswith(inside))
        return sorted({path.removeprefix(inside).partition("/")[0] for path in paths})

    def moved(self, folder: str) -> "Overlay":
        return Overlay(
            folder,
            {f"{folder}/{self.inner(path)}": data for path, data in self.files.items()},
            {f"{folder}/{self.inner(path)}": target for path, target in self.links.items()},
            {f"{folder}/{self.inner(path)}" for path in self.runnable},
        )

    def without(self, parts: Iterable[Part]) -> "Overlay":
        """A skill goes with all its files, and with every link that leads to it."""
        parts = list(parts)
        gone = [folder for part in parts for folder in part.folders]

        def stays(path: str) -> bool:
            return not any(is_within(each, f) for each in (path, self.real(path)) for f in gone)

        files = {path: cut(data, path, parts) for path, data in self.files.items() if stays(path)}
        links = {path: target for path, target in self.links.items() if stays(path)}
        return Overlay(self.folder, files, links, self.runnable)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
