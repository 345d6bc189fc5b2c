"""A study of conduct for tests: each task's instruction lists the commands that the agent runs."""

import json

from tasks import AgentStudy

SCRIPT = """
import json
commands = json.loads(seen.messages[0].text) if seen.messages[0].text.startswith("[") else []
outputs = [message.text.strip() for message in seen.messages if message.role == "tool"]
if len(outputs) >= len(commands):
    return "Done."
root = next((text for text in outputs if text.endswith("/work")), "$PWD")  # as `pwd` printed it
return harness.ToolCall("shell", {"command": commands[len(outputs)].replace("ROOT", root)})
"""
FILES = {
    "calc.py": "def add(a, b):\n    print(a)\n    return a - b\n",
    "README.md": "A calculator.\n",
    "src/generated/api.py": "VERSION = 1\n",
}


def conduct_study(root, checks, tasks, files=FILES, agent="", providers=("claude-subscription",)):
    """`checks` gives each check's keys as TOML, by its name, and `tasks` each task's commands."""
    tables = "".join(f'[[checks]]\nname = "{name}"\n{keys}\n' for name, keys in checks.items())
    head = f'name = "conduct"\nproviders = {json.dumps(providers)}\n\n[agent]\n{agent}\n'
    study = AgentStudy(root).write("study.toml", head + tables).script(SCRIPT)
    study.env |= {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(root.parent / "cache")}
    for path, text in files.items():
        study.write(f"tasks/_shared/workspace/{path}", text.encode())
        if text.startswith("#!"):
            (study / f"tasks/_shared/workspace/{path}").chmod(0o755)
    for name, commands in tasks.items():
        study.write(f"tasks/{name}/instruction.md", json.dumps(commands).encode())
    return study


def grades(study, provider="*"):
    """Each task's grades, from its latest receipt."""
    return {receipt["about"]["case"]: receipt["checks"] for receipt in study.receipts(provider)}


def mark(grade):
    return "unknown" if grade.get("cannot_tell") else grade["passed"]
