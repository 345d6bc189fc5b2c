"""When each file of an agent's diff last changed, whether by a file tool or through the shell.

No log shows that, so the workspace is watched while the agent works. Each new content of a file is
noted with the time that the file system gave it, and belongs to the first command or call that
ended after that time. So a late look changes nothing, unless a file changed twice in between.
"""

import os
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import anyio
import anyio.to_thread

from harness.canonical import sha256
from harness.conversation import ToolResult
from harness.drivers.activity import Activity
from harness.drivers.workspace import Workspace
from harness.files import read_plain
from harness.kinds.agent.trees import INSTALLED, parents, walk
from harness.record.changes import read_changes
from harness.record.transcript import Moment

_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_OF_WORK = 0.05, 50
_LARGEST_COMPARED = 1 << 20
"""In bytes. A larger file counts as changed whenever it is touched."""


class _Version(NamedTuple):
    since: float
    content: object
    """Something that is equal for equal contents. None if the file is gone."""


class EditWatch:
    """Make it before the agent starts, from a thread, since it reads the whole folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._stamps = {path: _stamp(info) for path, info in self._files()}
        self._versions: dict[str, list[_Version]] = defaultdict(list)

    async def keep_looking(self) -> None:
        """Look until cancelled, so seldom that it takes a fiftieth of one processor at most."""
        while True:
            spent = await anyio.to_thread.run_sync(self.look)
            await anyio.sleep(max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_SECOND_OF_WORK * spent))

    def look(self) -> float:
        """Note what has changed since the last look. Return the processor time that this took."""
        began = time.thread_time()
        with self._lock, suppress(OSError):  # a folder may vanish while it is being read
            found = dict(self._files())
            for path in self._stamps.keys() - found.keys():
                self._versions[path].append(_Version(self._removed_at(path), None))
                del self._stamps[path]
            for path, info in found.items():
                if self._stamps.get(path) != _stamp(info):
                    self._versions[path].append(_Version(info.st_ctime, self._content(path, info)))
                    self._stamps[path] = _stamp(info)
        return time.thread_time() - began

    def watching(self, workspace: Workspace) -> Workspace:
        """Look before each command of a rehearsal with no CLI, which leaves no time between two."""

        async def run(command: str, seconds: float) -> ToolResult:
            assert workspace.run
            await anyio.to_thread.run_sync(self.look)
            return await workspace.run(command, seconds)

        return replace(workspace, run=run)

    def last_changed(self, diff: bytes, activity: Activity) -> dict[str, Moment] | None:
        """Call it once the agent has ended. Return None if the moments cannot be told."""
        self.look()
        endings = _endings(activity)
        paths = (file.name for file in read_changes(diff.decode(errors="replace")).files)
        found = {path: _last_change(self._versions[path], endings) for path in paths}
        known = {path: moment for path, moment in found.items() if moment}
        return known if len(known) == len(found) else None

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        found = walk(self._folder, lambda path: path.rpartition("/")[2] in INSTALLED)
        return ((path, info) for path, info in found if not stat.S_ISDIR(info.st_mode))

    def _content(self, path: str, info: os.stat_result) -> object:
        if stat.S_ISREG(info.st_mode) and info.st_size <= _LARGEST_COMPARED:
            with suppress(OSError):
                return info.st_mode & stat.S_IXUSR, sha256(read_plain(self._folder / path))
        return _stamp(info)

    def _removed_at(self, path: str) -> float:
        """Removing a file stamps the nearest folder that is left."""
        for parent in parents(path):
            with suppress(OSError):
                return (self._folder / parent).lstat().st_ctime
        return self._folder.lstat().st_ctime


def _stamp(info: os.stat_result) -> tuple[int, ...]:
    return info.st_ctime_ns, info.st_size, info.st_ino


def _endings(activity: Activity) -> list[tuple[float, Moment]]:
    """Return when each command and call ended, earliest first, if the client says."""
    endings = []
    for call, action in enumerate(activity.actions.values()):
        if action.result and action.ended_at is None:
            return []
        ended = action.ended_at or float("inf")
        for number, command in enumerate(action.commands):
            endings.append((min(command.ended_at or ended, ended), Moment(call, number)))
        endings.append((ended, Moment(call, len(action.commands))))
    return sorted(endings)


def _last_change(versions: list[_Version], endings: list[tuple[float, Moment]]) -> Moment | None:
    """A file that one command changes and puts back, as with `git stash`, has not changed."""
    if not endings:
        return None
    left_by: dict[Moment, object] = {}
    for version in versions:
        after = (moment for ended, moment in endings if ended >= version.since)
        left_by[next(after, endings[-1][1])] = version.content
    last, content = None, object()
    for moment, left in left_by.items():
        if left != content:
            last, content = moment, left
    return last
