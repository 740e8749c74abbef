"""Reads the checkpoints that TensorFlow and Keras write."""
