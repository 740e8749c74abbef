"""Turns data as people have it into checked batches."""
