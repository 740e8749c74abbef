"""The 1.15 namespace, laid over `tf.compat.v1`."""
