"""The source modules of `tf.contrib.seq2seq`, with the private names that subclasses import."""
