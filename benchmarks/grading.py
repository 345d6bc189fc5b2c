"""What grading an attempt at a Go project costs, beside its test command in a warm checkout."""

import shutil
import subprocess
import tomllib
from pathlib import Path

from measuring import CLAUDE, HARNESS, cost, environ, medians, new_folder, show

ATTEMPTS = 40
START = {
    "go.mod": "module example.test/shop\n\ngo 1.19\n",
    "shop.go": "package shop\n\nfunc Add(a, b int) int { return a - b }\n",
    "web/web.go": """package web

import ("encoding/json"; "net/http"; "example.test/shop")

func Serve(w http.ResponseWriter, _ *http.Request) { json.NewEncoder(w).Encode(shop.Add(1, 2)) }
""",
}
SOLVED = {
    "shop.go": START["shop.go"].replace("-", "+"),
    "web/web_test.go": """package web

import ("net/http/httptest"; "testing")

func TestServe(t *testing.T) {
    reply := httptest.NewRecorder()
    Serve(reply, nil)
    if reply.Body.String() != "3\\n" { t.Fail() }
}
""",
}
# Each edit is new to Go, as an agent's is, so that no result of a test comes from its cache.
EDIT = """sed -i s/-/+/ shop.go; echo "var Edit$(date +%s%N) int" >> shop.go"""
SCRIPT = f"""
import harness

@harness.scripted_model
def model(seen):
    if seen.messages[-1].role == "tool":
        return "Done."
    return harness.ToolCall("shell", {{"command": {EDIT!r}}})
"""


def make_repository(folder):
    git = ["git", "-C", folder, "-c", "user.name=n", "-c", "user.email=n@invalid"]
    for message, files in (("Start", START), ("Make Add return the sum", SOLVED)):
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        for arguments in (["init"], ["add", "--all"], ["commit", "-m", message]):
            subprocess.run(git + arguments, check=True, capture_output=True)
    return folder


def grading(scratch):
    """Grading 40 attempts at a Go project"""
    if not shutil.which("go"):
        print("  go is not installed")
        return
    checkout, study = make_repository(new_folder(scratch)), new_folder(scratch)
    env, record = environ(new_folder(scratch)), scratch / "record"
    env["TMPDIR"] = str(new_folder(scratch))
    cost([HARNESS, "tasks", "from-git", checkout], study, env)
    agent = tomllib.loads((study / "study.toml").read_text())["agent"]
    table = "".join(f"{key} = {value!r}\n" for key, value in agent.items())
    opening = f'name = "bench"\nproviders = ["{CLAUDE}"]\nrepeats = {ATTEMPTS}\n'
    (study / "study.toml").write_text(f"{opening}[agent]\n{table}")
    (study / "study.py").write_text(SCRIPT)
    show("harness tasks setup", cost([HARNESS, "tasks", "setup"], study, env))
    cost([HARNESS, "rehearse", "--no-cli", "--out", record], study, env)
    # The checkout's cache starts as a copy, which saves compiling the standard library again.
    (warm,) = Path(env["HOME"]).glob(".cache/trial-harness/installed/*/home/.cache/go-build")
    env["GOCACHE"] = str(shutil.copytree(warm, scratch / "go-build"))
    cost(["sh", "-c", agent["test"]], checkout, env)
    loop = f"for _ in $(seq {ATTEMPTS}); do {EDIT}; {agent['test']}; done"
    bare, ours = medians(
        lambda: cost(["sh", "-ec", loop], checkout, env),
        lambda: cost([HARNESS, "regrade"], record, env),
    )
    show("the tests in a warm checkout", bare)
    show("harness regrade", ours, ("warm checkout", bare))
