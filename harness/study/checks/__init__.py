"""The checks that need no Python: the `[[checks]]` of a study file, and those of an answer's form.

`check` is an entry of the study file, and finds what a case expects. `table` has one entry for each
built-in kind, and `comparisons` the function that each one grades with. `numbers`, `choices` and
`maths` read an answer for three of them. `form` checks an answer's size and its schema.

Only today's rules ever grade. When a rule comes to give another grade, `shipped.CHECKS` goes up,
and so does that kind's `changed_in`.
"""
