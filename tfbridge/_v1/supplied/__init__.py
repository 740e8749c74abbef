"""What 1.15 has and `tf.compat.v1` lacks, or does differently.

This package mirrors the namespace: `contrib/rnn.py` here is `tf.contrib.rnn`. A module supplies the
names in its `__all__`, a literal list that is also read without importing it. Modules whose names
start with an underscore are not part of the namespace.
"""

from tfbridge._v1.supplied.version import VERSION

__all__ = ["VERSION", "__version__"]

__version__ = VERSION
