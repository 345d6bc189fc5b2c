import harness

@harness.scripted_model
def model(seen):

    outputs = [message.text for message in seen.messages if message.role == "tool"]
    commands = ["sed -i s/-/+/ calc.py; ls"]
    if "AGENTS.md" in "".join(outputs):
        commands.append("python3 -m py_compile calc.py")
    if len(outputs) < len(commands):
        return harness.ToolCall("shell", {"command": commands[len(outputs)]})
    return "Done."
