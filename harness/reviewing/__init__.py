"""Judgements that code cannot make: by a model within a dialogue, or by reviewers afterwards.

`asking` has the one rule for getting a verdict from a model. `judge` follows it during a dialogue.
For a review, `packets` gathers each answer or pair with its questions, as `masking` shows them.
`reviewers` puts a packet to models, and `sheet` to people, whose files come back by `importing`.
`verdicts` reads from the record what they all said, and `agreement` compares the readers.
"""
