"""Figures, as pure functions of receipts. The ladder, early stopping and the report share them.

`rows` says where each trial stands, and `measures` what a measure makes of it. `figures` adds those
up, and `hypotheses` tests them, for each of the `versions` that amendments have left. `statistics`
and `sequential` hold the arithmetic. `method` holds the choices that have been corrected since the
first release, and `first` what they were then, so that an old ledger still verifies. `power`
looks ahead from a plan, and `change` compares two runs.

A sweep asks `ladder` and `stopping` before each call, so they and what they use import no numpy or
scipy until a sequential hypothesis needs it.
"""
