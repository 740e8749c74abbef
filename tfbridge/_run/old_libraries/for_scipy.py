"""SciPy 1.2's image functions, on Pillow, and the sparse matrices' short properties.

All that make an image stretch data that is not `uint8` over the range of a byte, as SciPy did.
"""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

import numpy as np

from tfbridge._base.installation import command_to_add
from tfbridge._base.types import Array, Data
from tfbridge._run.old_libraries.offers import Audience
from tfbridge.errors import MissingModuleError

Picture = Any  # A `PIL.Image.Image`.
_CHANNELS = {"RGB": 3, "YCbCr": 3, "RGBA": 4, "CMYK": 4}
_INTERPOLATIONS = ("nearest", "lanczos", "bilinear", "bicubic", "cubic")


def _pillow(module: str = "Image") -> Any:
    try:
        return importlib.import_module(f"PIL.{module}")
    except ModuleNotFoundError:
        message = f"SciPy's image functions need Pillow: {command_to_add('pillow')}"
        raise MissingModuleError(message) from None


def _number(value: Any) -> Any:
    """A Python number, which leaves an array's precision alone on every NumPy."""
    return value.item() if isinstance(value, np.generic) else value


def bytescale(
    data: Array, cmin: Any = None, cmax: Any = None, high: Any = 255, low: Any = 0
) -> Array:
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"Give 0 <= low <= high <= 255, not low={low} and high={high}.")
    darkest = data.min() if cmin is None else cmin
    brightest = data.max() if cmax is None else cmax
    # Before NumPy 2, only two NumPy scalars were subtracted in their own precision.
    are_scalars = isinstance(darkest, np.generic) and isinstance(brightest, np.generic)
    span = _number(brightest - darkest if are_scalars else _number(brightest) - _number(darkest))
    if span < 0:
        raise ValueError(f"cmin={darkest} is above cmax={brightest}. Swap them.")
    stretched = (data - _number(darkest)) * (float(high - low) / (span or 1)) + _number(low)
    return (np.clip(stretched, _number(low), _number(high)) + 0.5).astype(np.uint8)


def _picture(mode: str, pixels: Array) -> Picture:
    height, width = pixels.shape[:2]
    return _pillow().frombytes(mode, (width, height), pixels.tobytes())


def _channels_last(data: Array, axis: int | None) -> Array:
    if axis is None:
        axis = next((data.shape.index(size) for size in (3, 4) if size in data.shape), -1)
    if data.ndim != 3 or data.shape[axis] not in (3, 4):
        raise ValueError(
            f"An array of shape {data.shape} is no image. Give two axes, or three with 3 or 4 "
            "channels; np.squeeze drops a single channel."
        )
    return np.moveaxis(data, axis, -1)


def toimage(
    arr: Data,
    high: Any = 255,
    low: Any = 0,
    cmin: Any = None,
    cmax: Any = None,
    pal: Data = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Picture:
    data = np.asarray(arr)
    if np.iscomplexobj(data):
        raise ValueError("An image cannot be complex. Give its real part or its magnitude.")
    if data.ndim != 2:
        data = _channels_last(data, channel_axis)
        mode = mode or "RGBA"[: data.shape[-1]]
        if _CHANNELS.get(mode) == data.shape[-1]:
            return _picture(mode, bytescale(data, cmin, cmax, high, low))
    elif mode in (None, "L", "P"):
        picture = _picture("L", bytescale(data, cmin, cmax, high, low))
        if pal is not None or mode == "P":
            colours = np.repeat(np.arange(256), 3) if pal is None else pal
            picture.putpalette(np.asarray(colours, np.uint8).tobytes())
        return picture
    elif mode == "F":
        return _picture(mode, data.astype(np.float32))
    elif mode == "1":
        return _picture(mode, data > high)
    elif mode == "I":
        darkest = data.min() if cmin is None else cmin
        span = (data.max() if cmax is None else cmax) - darkest
        stretched = (data * 1.0 - _number(darkest)) * (high - low) / _number(span) + low
        return _picture(mode, stretched.astype(np.uint32))
    raise ValueError(f"An array of shape {data.shape} cannot have the mode {mode!r}. Leave it out.")


def fromimage(im: Picture, flatten: bool = False, mode: str | None = None) -> Array:
    if not isinstance(im, _pillow().Image):
        raise TypeError(f"fromimage takes a PIL image, not a {type(im).__name__}.")
    stored = im.mode
    if mode is None and stored == "P":  # Colours are wanted, not their places in the palette.
        mode = "RGBA" if "transparency" in im.info else "RGB"
    mode = mode or stored
    if mode != stored:
        im = im.convert(mode)
    if flatten or mode == "1":
        return np.array(im.convert("F" if flatten else "L"))
    pixels = np.array(im)
    # Pillow opened a 16-bit PNG with 32 bits.
    return pixels.astype(np.int32) if mode == "I;16" and im.format == "PNG" else pixels


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Array:
    with _pillow().open(name) as picture:
        return fromimage(picture, flatten, mode)


def imsave(name: Any, arr: Data, format: str | None = None) -> None:
    toimage(arr, channel_axis=2).save(name, format)


def _resampling(interp: str) -> int:
    if interp not in _INTERPOLATIONS:
        raise ValueError(f"Unknown interp {interp!r}. Choose from {', '.join(_INTERPOLATIONS)}.")
    return getattr(_pillow(), "BICUBIC" if interp == "cubic" else interp.upper())


def imresize(arr: Data, size: Any, interp: str = "bilinear", mode: str | None = None) -> Array:
    """`size` is a percentage if it is an integer, a factor if a float, or else (rows, columns)."""
    picture = toimage(arr, mode=mode)
    if isinstance(size, (int, np.signedinteger)):
        size = size / 100
    if isinstance(size, (float, np.floating)):
        size = [int(side * float(size)) for side in (picture.height, picture.width)]
    return fromimage(picture.resize((size[1], size[0]), _resampling(interp)))


def imrotate(arr: Data, angle: float, interp: str = "bilinear") -> Array:
    return fromimage(toimage(arr).rotate(angle, _resampling(interp)))


def imfilter(arr: Data, ftype: str) -> Array:
    kernel = getattr(_pillow("ImageFilter"), ftype.upper(), None)
    if kernel is None:
        raise ValueError(f"Unknown filter {ftype!r}. Give one of PIL.ImageFilter's, as 'blur'.")
    return fromimage(toimage(arr).filter(kernel))


def restore(module: ModuleType, audience: Audience) -> dict[str, object]:
    audience.offer_members(
        module.spmatrix,
        A=property(lambda matrix: matrix.toarray()),
        H=property(lambda matrix: matrix.conjugate().transpose()),
    )
    return {}
