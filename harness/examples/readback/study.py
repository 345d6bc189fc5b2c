"""Which control catches a fault before, or after, an act that cannot be undone?

Importing a module registers its hooks. This one adds each arm's brief.
"""

from collections.abc import Mapping

import desk  # noqa: F401
import grades  # noqa: F401
import planner  # noqa: F401
import scripted  # noqa: F401
from acts import APPROVED, HERE
from workspace import NO_STATUS

import harness

_BY_STATUS = "Use its ACTIVE row, never a SUPERSEDED or a PENDING one."
_BY_DATE = "Use its row with the latest effective date that is not after today."


@harness.variables
def brief(arm: str | None, variables: Mapping[str, str]) -> dict[str, str]:
    control, messages = variables["control"], variables["messages"]
    conventions = "" if control == "free" else f"\n{_read(f'conventions-{messages}')}\n"
    return {
        "row_rule": _BY_DATE if int(variables["level"]) >= NO_STATUS else _BY_STATUS,
        "act_values": "\n".join(f"- {act}: {', '.join(keys)}" for act, keys in APPROVED.items()),
        "conventions": conventions,
        "procedure": _read(f"procedure-{control}"),
    }


def _read(name: str) -> str:
    return (HERE / f"briefs/{name}.md").read_text("utf-8").strip()
