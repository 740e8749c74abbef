"""What 1.15 has and `tf.compat.v1` lacks, or does differently.

This package mirrors the namespace: `contrib/rnn.py` here is `tf.contrib.rnn`. A module supplies the
names in its `__all__`, a literal list that is also read without importing it. Modules whose names
start with an underscore are not part of the namespace.
"""

from typing import Any

__all__ = ["Variable"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    from tfbridge._v1.supplied._variable import Variable

    return Variable
