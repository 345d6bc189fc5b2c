"""What the `harness tasks` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError

if TYPE_CHECKING:
    from harness.kinds.agent import Agent
    from harness.study.config import Config


def agent_settings(study: Path) -> "Agent":
    """Read the `[agent]` table of the study's working copy."""
    return study_settings(study)[1]


def study_settings(study: Path) -> "tuple[Config, Agent]":
    """Read the working copy of the study file, which must have an `[agent]` table."""
    from harness.api.registry import REGISTRY
    from harness.kinds.agent import Agent
    from harness.study.inputs import working_copy
    from harness.study.text import decode

    if (data := working_copy(study, "study.toml")) is None:
        raise InputError("there is no study.toml here; start with `harness tasks from-git REPO`")
    config, kinds = REGISTRY.read(decode(data, "study.toml"))
    for kind in kinds:
        if isinstance(kind, Agent):
            return config, kind
    raise InputError("study.toml: it has no [agent] table; add one, or use an empty folder")
