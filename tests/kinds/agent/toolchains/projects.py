"""Small made-up repositories. In each, the last commit mends `add`, and adds a test of it."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

from drivers.agents.audits import need_sandboxes

from releases import ROOT, missing
from studies import CLAUDE, CODEX, Study, cli_environ

PACKAGES = ROOT / ".packages"
NOTES = {"AGENTS.md": "Keep changes small.\n"}
BROKEN, MENDED = "first - second", "first + second"

PYTHON = {
    "pyproject.toml": """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"

        [project]
        name = "calc"
        version = "1.0"
        description = "Sums."
        optional-dependencies.test = ["pytest"]
    """,
    "src/calc/__init__.py": f"def add(first, second):\n    return {BROKEN}\n",
    "tests/test_surroundings.py": """
        import asyncio, http.server, importlib.metadata, os, threading, urllib.request

        def test_thread():
            assert asyncio.run(asyncio.to_thread(int, "1")) == 1

        def test_server():
            handler = http.server.SimpleHTTPRequestHandler
            server = http.server.HTTPServer(("127.0.0.1", 0), handler)
            threading.Thread(target=server.handle_request, daemon=True).start()
            assert urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/").status == 200

        def test_locale_and_version():
            assert os.environ["LANG"] == "C.UTF-8" and not {"LC_ALL", "TERM"} & os.environ.keys()
            assert importlib.metadata.version("calc") == "1.0"
    """,
}
PYTHON_TEST = {
    "tests/test_add.py": "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n"
}

JAVASCRIPT = {
    ".gitignore": "node_modules\n",
    "package.json": """{
        "name": "calc", "version": "1.0.0", "type": "module",
        "scripts": {"lint": "exit 1", "test": "npm run lint && vitest --coverage"},
        "devDependencies": {"vitest": "3.2.4"}
    }""",
    "vitest.config.js": """
        import { defineConfig } from "vitest/config";
        export default defineConfig({ test: { pool: "threads", isolate: false } });
    """,
    "calc.js": f"export const add = (first, second) => {BROKEN};\n",
    "test/surroundings.test.js": """
        import { execSync } from "node:child_process";
        import { mkdirSync } from "node:fs";
        import { createServer } from "node:http";
        import { expect, test } from "vitest";

        test("child", () => expect(String(execSync("echo hello"))).toBe("hello\\n"));
        test("a cache that no other run has had", () => mkdirSync("node_modules/.cache"));
        test("server", async () => {
            const server = createServer((_, response) => response.end("hello"));
            await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
            const response = await fetch(`http://127.0.0.1:${server.address().port}/`);
            expect(await response.text()).toBe("hello");
            server.close();
        });
    """,
}
JAVASCRIPT_TEST = {
    "test/add.test.js": """
        import { expect, test } from "vitest";
        import { add } from "../calc.js";
        test("add", () => expect(add(1, 2)).toBe(3));
    """
}

GO = {
    "go.mod": "module example.test/calc\n\ngo 1.19\n",
    "calc.go": f"package calc\n\nfunc AddUpBoth(first, second int) int {{ return {BROKEN} }}\n",
}
GO_TEST = {
    "calc_test.go": """
        package calc

        import "testing"

        func TestAdd(t *testing.T) {
            if AddUpBoth(1, 2) != 3 {
                t.Fail()
            }
        }
    """
}


def need(*programs):
    for name in programs:
        if not shutil.which(name):
            missing(name)


def offline_environ():
    """Return the variables with which pip, uv and npm install only from `.packages`."""
    if not (PACKAGES / "registry").exists():
        missing("What the made-up projects depend on (run `make setup`)")
    return {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(PACKAGES / "wheels"),
        "UV_OFFLINE": "1",
        "UV_NO_INDEX": "1",
        "UV_FIND_LINKS": str(PACKAGES / "wheels"),
        "npm_config_offline": "true",
        "npm_config_cache": str(PACKAGES / "npm"),
        "npm_config_registry": (PACKAGES / "registry").read_text().strip(),
    }


def commit(repository, message, files):
    for name, text in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(textwrap.dedent(text))
    git = ["git", "-c", "user.name=n", "-c", "user.email=n@invalid"]
    environ = {"PATH": os.environ["PATH"]}
    for arguments in (["init"], ["add", "--all"], ["commit", "-m", message]):
        subprocess.run(
            git + arguments, cwd=repository, env=environ, check=True, capture_output=True
        )


def mined(folder, start, test, **environ):
    """Return the study that `from-git` makes of a project, with one task."""
    repository, study = Path(folder, "repository"), Study(Path(folder, "study"))
    mended = {name: text.replace(BROKEN, MENDED) for name, text in start.items()}
    commit(repository, "Start", start | NOTES)
    commit(repository, "Return the sum of the two numbers, and not their difference", mended | test)
    study.env |= {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": f"{folder}/cache", **environ}
    study.root.mkdir()
    study("tasks", "from-git", repository)
    return study


def installed(study):
    (folder,) = Path(study.env["XDG_CACHE_HOME"]).glob("trial-harness/installed/*/")
    return folder


def rehearsed(study, *commands):
    """Return, by provider, the log and the grade of an agent in the arm `with`, in the real CLI."""
    need_sandboxes()
    if commands:
        study.script(f"""
            done, commands = sum(m.role == "tool" for m in seen.messages), {commands!r}
            if done == len(commands):
                return "Done."
            return harness.ToolCall("shell", {{"command": commands[done]}})
        """)
    study.configure("repeats = 1").env |= cli_environ()
    copy = Study(study.root.parent / "rehearsal")
    study("rehearse", "--out", copy.root)
    found = {}
    for provider in (CLAUDE, CODEX):
        (trial,) = (
            p.name for p in (copy / f"attempts/{provider}").iterdir() if "without" not in p.name
        )
        calls = copy.read("transcript", provider, trial)["turns"][0]["calls"]
        found[provider] = calls, copy.read("receipt", provider, trial)["checks"]["tests"]
    return found
