import harness

@harness.scripted_model
def model(seen):

    if seen.schema:
        first_is_right = seen.prompt.find("Surely") < seen.prompt.find("Perhaps")
        return {"preferred": "first" if first_is_right else "second", "note": ""}
    double = 2 * int(seen.prompt.split()[-1])
    return f"Surely {double}" if "careful" in seen.system else f"Perhaps {double + 1}"
