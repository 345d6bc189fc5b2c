"""The study that `harness tasks from-skill` starts: is a skill loaded, and does it help?

`folder` reads the skill itself, `evals` the prompts that its author keeps beside it, and `writing`
makes a study of the two. Other tools have added much to those files that has no meaning here. Each
reader therefore adds a line to a list of `gaps` for whatever it cannot carry over.
"""
