"""`check` and `migrate`, which read source code. They import no TensorFlow and run none of it."""
