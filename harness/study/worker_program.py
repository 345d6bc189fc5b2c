"""What a worker runs. Many are started, so this and `code` import as little as they can.

The harness sends one pickled order, and waits for one pickled reply, before it sends the next.
"""

import gc
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from harness.errors import HarnessError
from harness.study.code import Hooks, StudyCode, StudyCodeError

_orders: BinaryIO
_replies: BinaryIO


def ask(question: object) -> Any:
    """From within a job: what the `answer` of its caller gives."""
    _send("asks", question)
    return pickle.load(_orders)


def load(hooks: Hooks, job: object) -> None:
    """A job that does nothing: to be sent `job` was to import its module."""


def work(handle: str, scratch: str) -> None:
    global _orders, _replies
    line = int(handle)
    os.set_inheritable(line, False)
    _orders, _replies = os.fdopen(line, "rb"), os.fdopen(line, "wb", closefd=False)
    gc.freeze()  # nothing that has been imported is garbage, now or at the exit
    loaded: dict[Path, Hooks] = {}
    with suppress(EOFError):
        while True:
            code, job, arguments = pickle.load(_orders)
            folder = code.folder if isinstance(code, StudyCode) else code  # once it is loaded
            try:
                if folder not in loaded:
                    loaded[folder] = Hooks(code.gathered(Path(scratch)))
                _send("returned", job(loaded[folder], *arguments))
            except HarnessError as error:
                _send("raised", error)
            except Exception as error:
                _send("raised", StudyCodeError(repr(error)))


def _send(kind: str, value: object) -> None:
    _replies.write(pickle.dumps((kind, value)))  # whole, or not at all if it cannot be pickled
    _replies.flush()
