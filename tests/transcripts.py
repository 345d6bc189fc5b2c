"""Following the commands that a page of the manual shows, in a shell."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    command: str
    shown: str
    printed: str

    def __str__(self):
        return f"$ {self.command}\n{self.printed}"

    def is_as_shown(self):
        return doctest.OutputChecker().check_output(self.shown, self.printed, doctest.ELLIPSIS)


def followed(text, study):
    """Run each command in one shell, which starts in the study's folder."""
    shown = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text)
    script = "exec 2>&1\n" + "".join(f"{command}\nprintf '\\0'\n" for command, _ in shown)
    env = study.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{study.env['PATH']}"}
    printed = subprocess.check_output(["sh", "-c", script], cwd=study.root, env=env, text=True)
    outputs = [re.sub(r"(?m) +$", "", each) for each in printed.split("\0")[:-1]]
    return [Step(*step, output) for step, output in zip(shown, outputs, strict=True)]
