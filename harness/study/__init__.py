"""A study: its file, cases, prompts and grid, and the freeze that fixes them.

A `Design` is one version of the inputs, parsed. `draft` reads one from the working folder and vets
it, and `freeze` stores it under a manifest; `amend` adds another, and `replica` starts a new run.
`Frozen` opens them all, verified, and gives the trials. Nothing here runs the study's own code, or
a Jinja template, except through `worker`.
"""
