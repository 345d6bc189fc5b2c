"""Bytes in, verdict out. Nothing here reads a file, a clock or the environment."""
