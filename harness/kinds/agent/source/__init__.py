"""Reading a project's files well enough to tell what a change adds, defines and tests.

Nothing here parses a language in full. It goes by tokens, brackets and indentation, which the usual
languages share, so that one reading serves Python, JavaScript, Go, Rust and Java alike.
"""
