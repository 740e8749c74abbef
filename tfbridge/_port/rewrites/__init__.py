"""The edits that turn one kind of 1.x code into its TensorFlow 2 form."""
