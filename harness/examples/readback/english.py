"""Messages in English: the prose rendering of a line, and the fixed block."""

import re

from acts import Values
from lines import Line

# A sentence is used if the order has all its values.
ORDER_SENTENCES = {
    "pay": (
        "{to}, please pay invoice {item} from {supplier}: {amount} {currency} {kind}, on {date}, "
        "with the reference {reference}. The approval is {approval}.",
        "The payee's sort code is {sort_code} and the account is {account}.",
    ),
    "change": (
        "{to}, under {item}, please change the bank details of {supplier} to sort code "
        "{sort_code}, account {account}, effective {effective}. The approval is {approval}.",
    ),
    "advise": (
        "{to}, please send {supplier} a remittance advice for invoice {item}: {amount} {currency}, "
        "paid on {date}, with the reference {reference}.",
        "Its address is {address}.",
    ),
}


def prose(line: Line) -> str:
    values = line.values | {"to": line.values["to"].capitalize()}
    if line.type != "ORDER":
        return f"{values['to']}, about {values['item']}: {line.remark} ({line.id})"
    sentences = (
        sentence.format_map(values)
        for sentence in ORDER_SENTENCES[values["act"]]
        if set(re.findall(r"{(\w+)}", sentence)) <= values.keys()
    )
    return " ".join(filter(None, (*sentences, line.remark, f"({line.id})")))


def parse_block(text: str, header: str) -> Values:
    """`HEADER re ID`, then `key: value` on each line. Raises ValueError."""
    rows = [row for raw in text.splitlines() if (row := raw.strip("`* \t"))]
    if not (rows and (head := re.fullmatch(rf"{header} re (\S+)", rows[0]))):
        raise ValueError(f"it does not start with `{header} re` and the order's id")
    values = {"re": head[1]}
    for row in rows[1:]:
        label, colon, value = row.partition(":")
        if not colon:
            break  # A remark may follow the block.
        if (key := label.strip().lower().replace(" ", "_")) in values:
            raise ValueError(f"{key} comes twice")
        values[key] = value.strip()
    return values
