"""Masked packets, verdicts, disputes and critiques."""
