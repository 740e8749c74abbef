"""Checkpoints that move between versions."""
