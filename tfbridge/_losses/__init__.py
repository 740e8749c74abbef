"""Losses and metrics, and how they pair with a model's outputs."""
