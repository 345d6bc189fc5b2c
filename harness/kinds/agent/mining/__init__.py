"""Tasks from a repository's history: a commit that changed both code and tests can be one.

The parent's files are the workspace, with no history to find the answer in. The changed tests are
hidden, the other changes are the solution, and the message is a first draft of the instruction.

`repository` reads the user's clone, `messages` makes a request of what a commit says, `notes` finds
what the repository tells agents, and `miner` decides which commits make fair tasks.
"""
