"""The kinds of trial. Each folder holds one whole, and opens with the `Kind` that stands for it.

Nothing below `api/` imports a kind: shared code asks the kinds that a design has.
"""
