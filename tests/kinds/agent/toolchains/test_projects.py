"""From a repository to graded attempts in both real CLIs, with what `from-git` wrote."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from kinds.agent.toolchains import projects
from kinds.agent.toolchains.projects import (
    BROKEN,
    MENDED,
    installed,
    mined,
    need,
    offline_environ,
    rehearsed,
)

pytestmark = pytest.mark.slow


def command_of(study):
    return tomllib.loads((study / "study.toml").read_text())["agent"]["test"]


def mend(file):
    return f"sed -i.bak 's/{BROKEN}/{MENDED}/' {file} && rm {file}.bak"


def required(study):
    """Set the study up and check it, and return the names of the tests that its task requires."""
    study("tasks", "setup")
    (found,) = study("tasks", "check", "--json").json["tasks"].values()
    return found["required"]


def python_behind_a_link(folder):
    """Return a PATH on which Python lies in a linked folder."""
    (folder / "python").symlink_to(sys.base_prefix)
    return f"{folder}/python/bin:{os.environ['PATH']}"


@pytest.mark.cli
def test_python_with_pip(tmp_path):
    environ = offline_environ() | {"PATH": python_behind_a_link(tmp_path)}
    which = f"import sys\n\ndef test_which():\n    assert sys.version == {sys.version!r}\n"
    start = projects.PYTHON | {"tests/test_python.py": which}
    study = mined(tmp_path, start, projects.PYTHON_TEST, **environ)
    assert "run `harness tasks setup`" in study("tasks", "check", expect=2).err
    assert len(required(study)) == 5
    (site,) = installed(study).glob("venv/lib/*/site-packages")
    assert [path.name for path in site.glob("calc*")] == ["calc-1.0.dist-info"]
    for (call,), grade in rehearsed(study).values():  # with no script, the agent runs the tests
        assert not call["is_error"] and "4 passed" in call["result"]
        assert not grade["passed"]


def test_python_with_uv(tmp_path):
    lock = """
        version = 1
        requires-python = ">=3.8"

        [[package]]
        name = "calc"
        version = "1.0"
        source = { editable = "." }
    """
    settings = projects.PYTHON["pyproject.toml"].replace("optional-dependencies.test", "# ")
    start = projects.PYTHON | {"uv.lock": lock, "pyproject.toml": settings}
    environ = offline_environ() | {"PATH": python_behind_a_link(tmp_path)}
    study = mined(tmp_path, start, projects.PYTHON_TEST, **environ)
    study.edit("study.toml", "python3 -m pytest", "uv run pytest")  # as a project's notes would say
    assert len(required(study)) == 4


@pytest.mark.cli
def test_javascript_with_npm_and_vitest(tmp_path):
    need("node", "npm")
    study = mined(tmp_path, projects.JAVASCRIPT, projects.JAVASCRIPT_TEST, **offline_environ())
    assert len(required(study)) == 4
    steps = "ls node_modules", f"{mend('calc.js')} && {command_of(study)}"
    for (listing, run), grade in rehearsed(study, *steps).values():
        assert not listing["is_error"] and "vitest" in listing["result"]
        assert not run["is_error"] and "3 passed" in run["result"]
        assert grade["passed"]


def test_a_pnpm_workspace_whose_packages_have_their_own_dependencies(tmp_path):
    need("node", "npm")

    def package(name, **keys):
        return json.dumps({"name": name, "version": "1.0.0", "type": "module", **keys})

    needs = {"calc": "workspace:*", "three": "file:../../vendor/three"}
    start = {
        "package.json": package("root", private=True, packageManager="pnpm@10.18.0"),
        "pnpm-workspace.yaml": "packages: [packages/*]\n",
        "pnpm-lock.yaml": """\
            lockfileVersion: '9.0'
            settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
            importers:
              .: {}
              packages/calc: {}
              packages/shop:
                dependencies:
                  calc: {specifier: 'workspace:*', version: 'link:../calc'}
                  three: {specifier: 'file:../../vendor/three', version: 'file:vendor/three'}
            packages:
              three@file:vendor/three: {resolution: {directory: vendor/three, type: directory}}
            snapshots:
              three@file:vendor/three: {}
        """,
        "vendor/three/package.json": package("three", main="three.js"),
        "vendor/three/three.js": "export default 3;\n",
        "packages/calc/package.json": package("calc", main="calc.js"),
        "packages/calc/calc.js": projects.JAVASCRIPT["calc.js"],
        "packages/shop/package.json": package(
            "shop", dependencies=needs, scripts={"test": "node --test"}
        ),
    }
    test = """
        import assert from "node:assert";
        import test from "node:test";
        import { add } from "calc";
        import three from "three";
        test("total", () => assert.equal(add(1, 2), three));
    """
    study = mined(tmp_path, start, {"packages/shop/total.test.js": test}, **offline_environ())
    (name,) = required(study)
    assert name.endswith("total")


@pytest.mark.cli
def test_go(tmp_path):
    need("go")
    study = mined(tmp_path, projects.GO, projects.GO_TEST)
    assert "example.test/calc::TestAdd" in required(study)
    cached = [path for path in (installed(study) / "home").rglob("*") if path.is_file()]
    assert cached and not any(b"AddUpBoth" in path.read_bytes() for path in cached)
    # Go's -v names each package that it has to compile.
    steps = ["go build -v testing ./...", f"{mend('calc.go')} && {command_of(study)}"]
    for (build, run), grade in rehearsed(study, *steps).values():
        assert build["result"].rpartition("Output:")[2].split() == ["example.test/calc"]
        assert not run["is_error"] and grade["passed"]


def test_rust(tmp_path):
    need("cargo", "rustc")
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    start = {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": f"pub fn add(first: i32, second: i32) -> i32 {{ {BROKEN} }}\n",
    }
    test = {"tests/add.rs": "#[test]\nfn adds() { assert_eq!(calc::add(1, 2), 3); }\n"}
    study = mined(tmp_path, start, test, PATH=f"{Path(sysroot, 'bin')}:{os.environ['PATH']}")
    (name,) = required(study)
    assert name.endswith("adds")
