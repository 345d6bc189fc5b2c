import harness

@harness.scripted_model
def model(seen):

    total = sum(int(word) for word in seen.prompt.split() if word.isdigit())
    answer = f"<{total}>" if "carry the one" in seen.system else "<none>"
    return answer + " indeed" * (7 if "great length" in seen.system else 1)
