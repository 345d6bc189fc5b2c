"""The commands. They parse, call and print; the logic lives below."""
