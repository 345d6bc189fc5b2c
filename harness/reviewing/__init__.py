"""Judgements that code cannot make: by a model within a dialogue, or by reviewers afterwards.

`asking` has the one rule for getting a verdict from a model. `judge` follows it during a dialogue.
For a review, `packets` gathers each answer or pair with its questions, as `showing` lays them out
and `masking` masks them. `reviewers` puts a packet to models, and `sheet` to people, whose files
come back by `importing` and are kept as `submissions`. `verdicts` reads from the record what they
all said, and `agreement` compares the readers. `diffs` draws an agent's changes for any page.
"""
