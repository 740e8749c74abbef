"""Notebooks: running a saved one, and giving a live one the 1.15 namespace."""
