import harness

@harness.scripted_model
def model(seen):

    if seen.messages[-1].role == "user":
        command = "test -f AGENTS.md && sed -i s/-/+/ calc.py"
        return harness.ToolCall("shell", {"command": command})
    return "Done."
