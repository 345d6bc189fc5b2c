"""A real Dask scheduler and its workers, on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

from releases import ROOT
from studies import bare_environ, wait_for


class Lab(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.file = folder, folder / "scheduler.json"
        self.scheduler, _ = self._start(bare_environ(folder), "scheduler", "--port", "0")
        wait_for(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def _start(self, env, role, *more):
        log = self.enter_context((self.folder / f"{len(self._exit_callbacks)}.log").open("w+"))
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", self.file, *more]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = env | {"PYTHONPATH": str(ROOT)}
        process = subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process, self.folder / log.name

    def workers(self, *clis):
        started = [self._start(cli.environ, "worker", "--no-nanny") for cli in clis]
        wait_for(lambda: all("Registered to" in log.read_text() for _, log in started), 60)
        return [process for process, _ in started]
