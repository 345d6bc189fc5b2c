"""Whole tasks, for the command line and for Python programs alike.

Each opens a study through `registry`, which alone knows the kinds of trial and the clients.
"""

REHEARSAL = "REHEARSAL: a script gave these answers, not a model."
