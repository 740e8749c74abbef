"""Runs a script as `python` would, with its imports of TensorFlow redirected."""
