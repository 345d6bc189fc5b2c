"""Making attempts.

`start` is the way in. A `sweep` takes what the `agenda` finds due, in one lane for each provider.
`attempt` is the life of each. Its call is made by an executor, `local` or on a `cluster`; its
answer is always saved, graded and sealed by the process that holds the record.

`trying` does the same for the working copy. `regrade` grades stored answers, and makes no call.
"""
