"""`tf.examples`."""
