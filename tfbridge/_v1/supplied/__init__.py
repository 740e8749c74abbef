"""What 1.15 has and `tf.compat.v1` lacks, or does differently.

This package mirrors the namespace: `contrib/rnn.py` here is `tf.contrib.rnn`. A module supplies the
names in its `__all__`, a literal list that is also read without importing it. Modules whose names
start with an underscore are not part of the namespace.
"""

import importlib
from typing import Any

__all__ = [
    "Tensor",
    "Variable",
    "matmul",
    "maximum",
    "minimum",
    "multiply",
    "random_normal",
    "random_uniform",
    "truncated_normal",
]
_HOMES = {
    "Variable": "_variable",
    "matmul": "linalg",
    "maximum": "math",
    "minimum": "math",
    "multiply": "math",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    if name == "Tensor":
        return importlib.import_module("tfbridge._v1.tensor_type").tensor_class()
    module = importlib.import_module(f".{_HOMES.get(name, 'random')}", __name__)
    return getattr(module, name.replace("random_", ""))
