import harness

@harness.scripted_model
def model(seen):
    return harness.UsageLimit()