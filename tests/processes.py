"""Asking after processes, in ways that Linux and macOS share."""

import subprocess


def alive(pids):
    """Those still running. A zombie that awaits a container's first process has ended too."""
    if not pids:
        return []
    command = ["ps", "-o", "pid=", "-o", "stat=", "-p", ",".join(map(str, pids))]
    rows = map(str.split, _output(command).splitlines())
    return [pid for pid, state in rows if not state.startswith("Z")]


def running(pid):
    return bool(alive([pid]))


def descendants(pid):
    children = _output(["pgrep", "-P", str(pid)]).split()
    return [each for child in children for each in (child, *descendants(child))]


def _output(command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.stderr, done.stderr  # or a failed look would pass for "nothing is running"
    return done.stdout
