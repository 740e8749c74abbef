"""What 1.x code expects of Python and of the libraries around TensorFlow."""
