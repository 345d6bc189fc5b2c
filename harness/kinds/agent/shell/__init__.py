"""Which programs a line of shell really started. Nothing here runs anything.

An agent's log has each line that it gave the shell, with the exit code and the end of the output.
`syntax` parses the line. `tracing` follows it as the shell would, into functions, `bash -c`, the
workspace's own scripts and its `recipes` for make and npm, and makes a `flow`: a graph with a step
for each program, and an edge wherever one step can come next after another.

A step can succeed or fail, and `endings` rules out whichever the output contradicts. The exit code
then rules out some ways through the graph. A program ran if every way that is left passes it, and
did not if none does. Between the two, the log does not tell.

`launchers` gives each step its other names, so that `uv run ruff check` is also `ruff check`, and
`tools` knows what the common programs are for.
"""
