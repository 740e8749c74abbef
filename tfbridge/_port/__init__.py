"""`tfbridge port`: from a placeholder script to native TensorFlow 2 source."""
