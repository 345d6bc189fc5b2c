"""What a guard runs, with nothing of the harness imported. Only the harness holds its input."""

import os
import signal


def empty(group: int, refuge: int) -> None:
    """Kill the rest of the group, from outside it. While we live, no other can take its id."""
    os.setpgid(0, refuge)
    try:
        os.killpg(group, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):  # none is left; on macOS, none but zombies
        pass
    finally:
        os.setpgid(0, group)


def main() -> None:
    for name in ("HUP", "INT", "QUIT", "TERM", "TSTP", "TTIN", "TTOU"):
        signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_IGN)
    group = os.getpid()
    try:
        refuge = os.getpgid(os.getppid())
        while os.write(0, b".") and os.read(0, 1):
            empty(group, refuge)
    finally:
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
