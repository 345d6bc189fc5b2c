"""The shop's linter: each function must say what it returns."""

import sys
from pathlib import Path

faults = [
    f"{file}:{number}: error: the function has no return type"
    for file in sorted(Path("shop").glob("*.py"))
    for number, line in enumerate(file.read_text().splitlines(), 1)
    if line.startswith("def ") and "->" not in line and "# noqa" not in line
]
sys.exit("\n".join(faults) or None)
