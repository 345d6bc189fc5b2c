"""Pre-registered model trials with a record that anyone can check offline.

The names in `__all__` are the public API. They load on first use, so that the command starts fast.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api.study import Result, Study, Swept
    from harness.conversation import Message, Seen, ToolCall, UsageLimit
    from harness.errors import HarnessError, InputError, RefusedError, VerificationError
    from harness.study.checks import Answer
    from harness.study.hooks import (
        End,
        Scene,
        ToolError,
        cases,
        check,
        counterpart,
        scripted_model,
        setup,
        tool,
        variables,
    )

__all__ = [
    "Answer",
    "End",
    "HarnessError",
    "InputError",
    "Message",
    "RefusedError",
    "Result",
    "Scene",
    "Seen",
    "Study",
    "Swept",
    "ToolCall",
    "ToolError",
    "UsageLimit",
    "VerificationError",
    "cases",
    "check",
    "counterpart",
    "scripted_model",
    "setup",
    "tool",
    "variables",
]

_MODULES = ("errors", "conversation", "study.checks", "study.hooks", "api.study")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module in _MODULES if name in __all__ else ():
            if value := vars(importlib.import_module(f"harness.{module}")).get(name):
                return value
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
