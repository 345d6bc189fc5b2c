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
    if head := re.search(r"def \w+\(.*?\):", read):
        body = _body(name, read)
        code = "import shop\n\n\n" * ("shop." in body) + f"{head[0]}\n    {body}\n"
        commands.append(f"printf %s {shlex.quote(code)} > {file}")
    if len(outputs) < len(commands):
        return harness.ToolCall("shell", {"command": commands[len(outputs)]})
    return f"I have finished {name}."


def _body(name: str, read: str) -> str:
    if name in _AMOUNTS:
        division = "shop.divide({}, {})" if "shop.divide" in read else "round({} / {})"
        return f"return {division.format(*_AMOUNTS[name])}"
    if name in _GUARDED:
        error = "shop.ShopError" if "ShopError" in read else "ValueError"
        fault, value = _GUARDED[name]
        return f'if {fault}:\n        raise {error}("refused")\n    return {value}'
    return f"return {_PLAIN.get(name)}"
