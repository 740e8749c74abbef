"""`tf.keras` as 1.15 has it. Keras 2 does the work, and is never changed.

Private modules here also serve `standalone_keras`, and so run on 1.15 too.
"""

from typing import Any

__all__ = ["Model", "Sequential"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    from tfbridge._v1.supplied.keras import models

    return getattr(models, name)
