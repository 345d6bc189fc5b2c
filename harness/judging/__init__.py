"""Judgements that code cannot make: by a model within a dialogue, or by reviewers afterwards.

`asking` has the one rule for getting a verdict from a model. `judge` follows it during a dialogue.
For a review, `packets` masks each answer, `reviewers` puts it to models and `sheet` to people, and
`verdicts` reads back from the record what they said. `agreement` compares the readers.
"""
