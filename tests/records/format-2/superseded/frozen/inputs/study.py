import harness


@harness.scripted_model
def model(seen):
    return seen.prompt
