"""From a CLI's output to a verdict, with no I/O.

Bytes are cut into lines, an allowlist gives each event its class, and the client's own reader
takes the events in order. Whatever the allowlist does not know rejects the turn.
"""
