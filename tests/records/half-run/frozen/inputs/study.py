from pathlib import Path

import harness


@harness.check
def opens_well(answer):
    return answer.text.startswith((Path(__file__).resolve().parent / "key.txt").read_text().strip())


@harness.scripted_model
def model(seen):
    number = int(seen.prompt.split()[1].rstrip(","))
    return f"It is {number * (2 if 'care' in seen.prompt else 3)}."
