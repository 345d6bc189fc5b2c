"""Calls that cost nothing: a script answers in place of a model.

It does so in process, or through the real client, whose vendor's service is played on loopback.
The audit uses the second to see what a CLI really sends.
"""
