"""`keras.legacy`, of which custom optimizers and layers use two decorators."""
