"""`tf.contrib`."""
