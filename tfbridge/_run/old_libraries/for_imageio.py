"""imageio 2.9, and scikit-image through it, which wrote an image of floats as one of bytes."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any, Callable

import numpy as np

from tfbridge._base.types import Array
from tfbridge._run.old_libraries.offers import Audience

# The writers choose the format by these suffixes, and those formats cannot hold floats.
_FORMATS_OF_BYTES = (".bmp", ".jpeg", ".jpg", ".png")


def _as_bytes(image: Array) -> Array:
    """Values from 0 to 1 are shares of white. Any others are stretched over the whole range."""
    least, greatest = float(image.min()), float(image.max())
    if least >= 0 and greatest <= 1:
        least, greatest = 0, 1
    elif least == greatest:
        return image.astype(np.uint8)
    shares = (image.astype(np.float64) - least) / (greatest - least)
    return np.ceil(shares * 255 - 0.5).astype(np.uint8)


def _write(write: Callable[..., object], *arguments: Any, **named: Any) -> object:
    if len(arguments) > 1 and isinstance(arguments[0], (str, os.PathLike)):
        path, image, *more = arguments
        pixels = np.asarray(image)
        is_floats = pixels.dtype.kind == "f" and pixels.size and np.isfinite(pixels).all()
        if is_floats and os.fspath(path).lower().endswith(_FORMATS_OF_BYTES):
            return write(path, _as_bytes(pixels), *more, **named)
    return write(*arguments, **named)


def restore(module: ModuleType, audience: Audience) -> dict[str, object]:
    for name in ("imsave", "imwrite"):
        if name in vars(module):
            audience.adapt(module, name, _write)
    return {}
