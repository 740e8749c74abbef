"""The path to the source modules of `tf.contrib.seq2seq`."""
