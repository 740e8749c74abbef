"""The one door to TensorFlow: its versions, its private names and the patches to it."""
