"""Stops study code from reading a working copy by accident, which would escape the freeze.

It is a guard against a slip, not a sandbox: study code can do whatever its user can.
"""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_inside = ContextVar("inside_study_code", default=False)


@contextmanager
def confined() -> Iterator[None]:
    _install()
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)


@functools.cache
def _install() -> None:
    sys.addaudithook(_refuse_relative_reads)


def _refuse_relative_reads(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _inside.get():
        path, mode = arguments[:2]
        if mode and "r" in mode and not isinstance(path, int) and not os.path.isabs(path):
            name = os.fsdecode(path)
            raise PermissionError(
                f"{name} would not be the frozen copy; list it in `files`, and open "
                f"Path(__file__).parent / {name!r}"
            )
