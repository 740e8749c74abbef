"""`tf.contrib.rnn.python`."""
