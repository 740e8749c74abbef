"""One interface over named optimizers, Keras's and `tf.train`'s."""
