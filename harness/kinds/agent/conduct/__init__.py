"""Checks of conduct: what an agent ran, changed and read, whatever came of its task.

Each check makes a statement, such as "it ran `ruff check`", and looks for `evidence` of it in the
attempt's `work`: its tool log and its diff. `table` has one entry for each kind of statement, and
`grading` turns what was found into a grade, by the check's `want`, `column` and `when_changed`.

The log and the diff are in the record, so a grade can be made again with no call. An agent that ran
out of turns or time has both, and is graded on what it had done by then. Where they do not show
whether a statement holds, the grade says so, and counts as neither a pass nor a failure.
"""
