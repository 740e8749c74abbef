"""A saved Lambda layer holds bytecode, which can crash any Python but the one that wrote it."""

from __future__ import annotations

import base64
import binascii
import dis
import itertools
import marshal
import platform
from typing import Any

from tfbridge._base.types import Layer
from tfbridge._v1.supplied.keras._stand_in import stand_in
from tfbridge._v1.upstream import upstream
from tfbridge.errors import UnsupportedError

# From Python 3.11 on, a function starts with RESUME, after at most these.
_PROLOGUE = {
    dis.opmap.get(name) for name in ("COPY_FREE_VARS", "MAKE_CELL", "RETURN_GENERATOR", "POP_TOP")
}


def _layout(code: bytes) -> tuple[int, bool]:
    """The length of a marshalled function's header, and whether it starts with our RESUME.

    The header is a type byte and four to six integers. The instructions follow as a byte string.
    """
    header = next((end for end in (25, 21, 17) if code[end : end + 1] in (b"s", b"\xf3")), 0)
    opcodes = itertools.dropwhile(_PROLOGUE.__contains__, code[header + 5 :: 2])
    return header, next(opcodes, -1) == dis.opmap.get("RESUME")


def _is_foreign(dumped: Any) -> bool:
    text = dumped if isinstance(dumped, str) else dumped[0]
    try:
        code = base64.b64decode(text.replace("\n", "").encode("ascii"), validate=True)
    except (UnicodeEncodeError, binascii.Error):  # Keras 2.0 did not use base64.
        code = text.encode("raw_unicode_escape")
    return _layout(code) != _layout(marshal.dumps(_layout.__code__))


def checked_lambda() -> Any:
    """The Lambda class, with a `from_config` that looks before Keras loads the code."""
    kind = upstream("keras.layers.Lambda")

    def from_config(config: dict[str, Any], custom_objects: Any = None) -> Layer:
        for part in ("function", "output_shape", "mask"):
            if config.get(f"{part}_type") == "lambda" and _is_foreign(config[part]):
                raise UnsupportedError(
                    f"The Lambda layer {config.get('name')!r} was saved by another version of "
                    f"Python, whose bytecode Python {platform.python_version()} cannot run. "
                    "Rebuild the model with the code that made it, and load its weights from this "
                    "file with `model.load_weights(path)`."
                )
        # 1.15 writes these over the globals of the module that defines Lambda.
        others = {name: item for name, item in (custom_objects or {}).items() if name != "Lambda"}
        return kind.from_config(config, others)

    return stand_in(kind, kind, from_config=from_config)
