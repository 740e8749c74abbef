"""`tf.examples.tutorials.mnist`."""
