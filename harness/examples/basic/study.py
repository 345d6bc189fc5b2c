"""Optional: checks of your own, and a stand-in for the model in rehearsals."""

import harness


@harness.check
def brief(answer: harness.Answer) -> bool:
    return len(answer.text.split()) <= 20


@harness.scripted_model
def model(seen: harness.Seen) -> str:
    """Only `harness rehearse` uses this. One answer is wrong, to show a check failing."""
    for country, city in {"Australia": "Sydney", "Canada": "Ottawa", "Turkey": "Ankara"}.items():
        if country in seen.prompt:
            return f"The capital of {country} is {city}."
    return "This is a scripted reply."
