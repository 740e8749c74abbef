"""Notices when a Python value that a trace depends on has changed."""
