"""One view of variables, models, losses and optimizers over every Keras and `tf.train`."""
