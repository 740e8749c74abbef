"""The methods of Pillow and Matplotlib with which 1.x code draws its results."""

from __future__ import annotations

from types import ModuleType
from typing import Any, Callable

import numpy as np

from tfbridge._run.old_libraries.offers import Audience


def _size_in_font(font: Any, text: str) -> tuple[int, int]:
    left, _, right, bottom = font.getbbox(text)
    return right - left, bottom


def _size_on_image(draw: Any, text: str, font: Any = None, spacing: int = 4) -> tuple[int, int]:
    font = font or draw.getfont()
    lines = text.split("\n")
    if len(lines) == 1:
        return _size_in_font(font, text)
    pitch = _size_in_font(font, "A")[1] + spacing
    return max(_size_in_font(font, line)[0] for line in lines), len(lines) * pitch - spacing


def _rgb_bytes(canvas: Any) -> bytes:
    return np.asarray(canvas.buffer_rgba())[..., :3].tobytes()


def _set_window_title(canvas: Any, title: str) -> None:
    if canvas.manager is not None:
        canvas.manager.set_window_title(title)


def _current_axes(gca: Callable[..., Any], figure: Any, **named: Any) -> Any:
    """`gca(projection="3d")` makes the axes of an empty figure, and finds them afterwards."""
    if named and not figure.axes:
        return figure.add_subplot(**named)
    if list(named) == ["projection"] and gca(figure).name == named["projection"]:
        return gca(figure)
    return gca(figure, **named)


def restore(module: ModuleType, audience: Audience) -> dict[str, object]:
    name = module.__name__
    if name == "PIL.ImageFont":
        for font in (module.ImageFont, module.FreeTypeFont):
            audience.offer_members(font, getsize=_size_in_font)
    elif name == "PIL.ImageDraw":
        audience.offer_members(module.ImageDraw, textsize=_size_on_image)
    elif name == "matplotlib.backends.backend_agg":
        audience.offer_members(module.FigureCanvasAgg, tostring_rgb=_rgb_bytes)
    elif name == "matplotlib.backend_bases":
        audience.offer_members(module.FigureCanvasBase, set_window_title=_set_window_title)
    elif name == "matplotlib.figure":
        audience.adapt(module.Figure, "gca", _current_axes)
    return {}
