"""Works on a `tf.Graph`, and knows nothing of loops."""
