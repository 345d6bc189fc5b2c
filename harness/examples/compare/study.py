"""A stand-in for the model in rehearsals. A live study does not need this file."""

import re

import harness


@harness.scripted_model
def model(seen: harness.Seen) -> str:
    """Under the old prompt it is misled by a figure that does not matter, where there is one."""
    figures = [int(figure) for figure in re.findall(r"\d+", seen.prompt)]
    if len(figures) < 3:
        return "This is a scripted reply."
    groups, each, gone, *others = figures
    misled = others and "does not matter" not in " ".join(seen.system.split())
    return f"That leaves {groups * each - gone - (others[0] if misled else 0)}"
