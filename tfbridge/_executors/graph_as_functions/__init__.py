"""Runs a placeholder graph as concrete functions, with no session."""
