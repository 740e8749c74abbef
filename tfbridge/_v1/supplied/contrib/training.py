"""`tf.contrib.training`."""

from tfbridge._v1.supplied.contrib._hparams import HParams
from tfbridge._v1.supplied.contrib._train_op import create_train_op

__all__ = ["HParams", "create_train_op"]
