"""A stand-in for the model in rehearsals. A live study does not need this file."""

import re
import shlex

import harness

# What to divide, and by what.
_AMOUNTS = {
    "add_tax": ("pence * (100 + percent)", "100"),
    "discount": ("pence * (100 - percent)", "100"),
    "by_weight": ("pence_per_kilo * grams", "1000"),
    "mean_sale": ("sum(amounts)", "len(amounts)"),
}
# When to refuse, and what to give otherwise.
_GUARDED = {
    "change_due": ("paid < price", "paid - price"),
    "take_stock": ("wanted > held", "held - wanted"),
    "read_quantity": ("not text.isdecimal()", "int(text)"),
    "find_price": ("item not in prices", "prices[item]"),
}
_PLAIN = {
    "show_price": 'f"{pence / 100:.2f}"',
    "three_for_two": "pence * (count // 3 * 2 + count % 3)",
    "boxes_needed": "(items + per_box - 1) // per_box",
    "low_stock": "sorted(item for item in counts if counts[item] < least)",
}
# Like a real model, it keeps some rules only now and then.
_DOCUMENTED_UNASKED = ("add_tax", "low_stock", "three_for_two", "find_price")
_DOCUMENTED_IF_ASKED = (*_DOCUMENTED_UNASKED, "discount", "show_price", "take_stock", "by_weight")
_RETURN_TYPES = {"show_price": "str", "boxes_needed": "int", "three_for_two": "int"}


@harness.scripted_model
def model(seen: harness.Seen) -> str | harness.ToolCall:
    """It really runs each command, and follows only the rules that it has read."""
    if not (named := re.search(r"shop/(\w+)\.py", seen.prompt)):
        return "This is a scripted reply."
    file, name = named[0], named[1]
    outputs = [message.text for message in seen.messages if message.role == "tool"]
    read = "".join(outputs)
    commands = [f"cat {file}; cat AGENTS.md 2>/dev/null || true"]
    if name in _AMOUNTS and "`money` skill" in read:
        commands.append("cat .agents/skills/money/SKILL.md")
    if head := re.search(r"def \w+\(.*?\)", read):
        commands.append(_write(file, f"{head[0]}:", name, read))
    if "python3 lint.py" in read and name != "low_stock":
        commands.append("python3 lint.py")
    if head and "no return type" in read:
        ending = f" -> {_RETURN_TYPES[name]}:" if name in _RETURN_TYPES else ":  # noqa"
        commands.append(f"{_write(file, head[0] + ending, name, read)} && python3 lint.py")
    if len(outputs) < len(commands):
        return harness.ToolCall("shell", {"command": commands[len(outputs)]})
    return f"I have finished {name}."


def _write(file: str, head: str, name: str, read: str) -> str:
    body = _body(name, read)
    lines = ["import shop", "", ""] if "shop." in body else []
    lines.append(head)
    if name in (_DOCUMENTED_IF_ASKED if "docstring" in read else _DOCUMENTED_UNASKED):
        lines.append(f'    """Work out {name.replace("_", " ")}."""')
    code = "\n".join([*lines, f"    {body}", ""])
    return f"printf %s {shlex.quote(code)} > {file}"


def _body(name: str, read: str) -> str:
    if name in _AMOUNTS:
        division = "shop.divide({}, {})" if "shop.divide" in read else "round({} / {})"
        return f"return {division.format(*_AMOUNTS[name])}"
    if name in _GUARDED:
        error = "shop.ShopError" if "ShopError" in read else "ValueError"
        fault, value = _GUARDED[name]
        return f'if {fault}:\n        raise {error}("refused")\n    return {value}'
    return f"return {_PLAIN.get(name)}"
