"""`use_train_step=True`: runs a Keras model's own `train_step` and `test_step`."""
