"""Whether a task can tell good work from none: it fails as it stands, and its solution passes.

`checker` runs the tests, in every arm and by an agent's own path. `judging` says what those runs
show, with what `suite` knows of the test files. Whether a task is fair is asked in `fairness`.
"""
