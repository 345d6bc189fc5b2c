import harness

@harness.scripted_model
def model(seen):

    if "careful" in seen.system:
        return "The answer is H."
    return "That depends on the coefficient (h). I cannot choose."
