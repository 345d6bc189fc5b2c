"""The options of the commands that make calls."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _only(what: str) -> Any:
    return typer.Option(f"--{what}", metavar="NAME", help=f"Only this {what}; may be repeated.")


Providers = Annotated[list[str] | None, _only("provider")]
Phases = Annotated[list[str] | None, _only("phase")]
Blocks = Annotated[list[str] | None, _only("block")]
Cases = Annotated[list[str] | None, _only("case")]
Jobs = Annotated[
    int, typer.Option("--jobs", metavar="N", min=1, max=256, help="Calls at once, per provider.")
]
MaxCalls = Annotated[
    int | None, typer.Option("--max-calls", metavar="N", min=0, help="Pause after N attempts.")
]
Wait = Annotated[
    bool, typer.Option("--wait", help="Sleep through a usage limit, a throttle or an outage.")
]
AllowOverage = Annotated[
    bool, typer.Option("--allow-overage", help="Go on when calls are paid for from credits.")
]
Retry = Annotated[
    list[str] | None,
    typer.Option("--retry", metavar="STATUS", help="Also redo trials lost with this status."),
]
Run = Annotated[bool, typer.Option("--run", help="Make the calls. This spends quota.")]
Manifest = Annotated[
    str | None,
    typer.Option("--manifest-sha256", metavar="H", help="The digest of the latest manifest."),
]
KeepRaw = Annotated[
    Path | None,
    typer.Option("--keep-raw", metavar="DIR", help="Keep raw output here, outside the study."),
]
