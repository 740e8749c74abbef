"""Turns a Python function into a cached trace."""
