"""The commands. They parse, call and print; the logic lives below.

Each imports what it needs when it runs, so that `--help` and every other command start fast.
"""

import atexit
import gc
import os
import sys


def main() -> None:
    if os.name != "posix":
        print("harness needs Linux or macOS. On Windows, run it inside WSL.", file=sys.stderr)
        sys.exit(2)
    # Modules and a record's rows are many small objects that last as long as the command, and
    # it takes time to look among them for garbage at Python's usual rate, and again at the exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    from harness.cli.app import app
    from harness.cli.common import prepare_output, warn
    from harness.errors import HarnessError

    prepare_output()
    try:
        app(prog_name="harness")
    except HarnessError as error:
        warn(f"error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        warn(f"error: {place}{error.strerror or error}")
        sys.exit(2)
