"""Helpers that import no TensorFlow."""
