"""Runs of one design, side by side: has the model got worse?

`pairing` finds what two runs asked and graded alike, `comparison` gives every figure as a typed
value, and `words` says it, for the terminal and for `page` alike. `series` lays out the charts.
"""
