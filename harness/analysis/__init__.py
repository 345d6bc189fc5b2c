"""Figures, as pure functions of receipts. The ladder and the report use the same ones.

`rows` says where each trial stands, and `measures` what a measure makes of it. `figures` adds those
up, and `hypotheses` tests them, for each of the `versions` that amendments have left.

A sweep asks `ladder` before each call, so it, `rows` and `measures` import no numpy or scipy.
"""
