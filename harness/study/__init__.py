"""The study file, its cases, prompts and trial grid, and the freeze."""
