"""Pre-registered model trials with a record that anyone can check offline.

The names in `__all__` are the public API. They load on first use, so that the command starts fast.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api.review import Imported, Sheet
    from harness.api.study import Result, Study, Swept, Tried
    from harness.api.tries import TriedAnswer
    from harness.api.trim import Trimmed
    from harness.conversation import Message, Seen, ToolCall, UsageLimit
    from harness.errors import (
        HarnessError,
        InputError,
        NotSupportedError,
        RefusedError,
        VerificationError,
        WorseError,
    )
    from harness.study.hooks import (
        Answer,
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
    "Imported",
    "InputError",
    "Message",
    "NotSupportedError",
    "RefusedError",
    "Result",
    "Scene",
    "Seen",
    "Sheet",
    "Study",
    "Swept",
    "ToolCall",
    "ToolError",
    "Tried",
    "TriedAnswer",
    "Trimmed",
    "UsageLimit",
    "VerificationError",
    "WorseError",
    "cases",
    "check",
    "counterpart",
    "scripted_model",
    "setup",
    "tool",
    "variables",
]

_MODULES = (
    "errors",
    "conversation",
    "study.hooks",
    "api.study",
    "api.review",
    "api.tries",
    "api.trim",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module in _MODULES if name in __all__ else ():
            if value := vars(importlib.import_module(f"harness.{module}")).get(name):
                return value
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
