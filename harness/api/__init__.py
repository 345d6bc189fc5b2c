"""Whole tasks, for the command line and for Python programs alike."""
