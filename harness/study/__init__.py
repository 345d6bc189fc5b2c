"""A study: its file, cases, prompts and grid, and the freeze that fixes them.

A `Design` is one version of the inputs, parsed. `freeze` drafts one from the working folder, vets
it and stores it under a manifest; `amend` adds another. `Frozen` opens them all, verified, and
gives the trials. Nothing here runs the study's own code except through `worker`.
"""
