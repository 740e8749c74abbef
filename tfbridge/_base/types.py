"""Names for the types in annotations.

No one set of stubs describes both TensorFlow 1.15 and 2, so its classes are aliases of `Any`. They
tell a reader what a value is, although mypy cannot check it.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:
    from typing import Literal, TypeAlias

    Mode: TypeAlias = Literal["session", "function", "eager"]
    ModeChoice: TypeAlias = Literal["auto", "session", "function", "eager"]
    NonFinite: TypeAlias = Literal["allow", "raise", "skip"]
    PathLike: TypeAlias = Union[str, os.PathLike[str]]
else:  # Python 3.7 has no `Literal`.
    Mode = ModeChoice = NonFinite = str
    PathLike = Union[str, os.PathLike]

Tensor = Any
# A `tf.Variable`, or Keras 3's wrapper around one.
Variable = Any
# A tensor, or `tf.IndexedSlices` for a sparse gradient.
Gradient = Any
Operation = Any
# A tensor or an op of a graph.
Element = Any
Graph = Any
Session = Any
DType = Any
TensorSpec = Any
# A `tf.distribute.Strategy`.
Strategy = Any
ConcreteFunction = Any
# A protocol buffer, such as a `NodeDef` or a `ConfigProto`.
Proto = Any
# A Keras model or layer, or a callable `tf.Module`.
Model = Any
Layer = Any
# A `tfbridge.Optimizer`, or one of Keras or of `tf.train`.
AnyOptimizer = Any
# A NumPy array, or a sparse or ragged value that is made of them.
Array = Any
# Data in any of the forms that users have: arrays, lists, frames, tensors, and nests of those.
Data = Any
# What `Session.run` takes: tensors, ops and variables, alone or in lists, tuples and dicts.
Fetches = Any
# What `Session.run` is fed: a dict from tensors or their names to values, or None.
FeedDict = Any
