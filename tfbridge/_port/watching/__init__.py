"""Runs the original for a few steps, and notes what its source cannot tell."""
