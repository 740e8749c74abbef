"""IDX files of bytes: a type code, a rank, each dimension in big-endian order, then the values."""

from __future__ import annotations

import functools
import gzip
import operator
import struct
import zlib
from typing import Any

import numpy as np

from tfbridge._v1.supplied._errors import FileFormatError

_GZIP_SIGNATURE = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\x00\x00\x08"
_RANKS = {"images": 3, "labels": 1}


def read_idx(file: Any, kind: str) -> Any:
    """The images or labels in an open binary file, whether or not it is gzipped."""

    def refuse(problem: str) -> FileFormatError:
        name = getattr(file, "name", "The file")
        return FileFormatError(
            f"{name} {problem}. Put a complete IDX file of {kind} there, gzipped or not."
        )

    content = file.read()
    if content.startswith(_GZIP_SIGNATURE):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise refuse(f"is truncated or damaged ({error})") from None
    rank = _RANKS[kind]
    signature = _UNSIGNED_BYTES + bytes([rank])
    if not signature.startswith(content[:4]):
        raise refuse(f"does not hold MNIST {kind}: it starts with {content[:16]!r}")
    header_size = 4 + 4 * rank
    if len(content) < header_size:
        raise refuse(f"is truncated: it has only {len(content)} bytes")
    shape = struct.unpack_from(f">{rank}I", content, 4)
    expected, found = functools.reduce(operator.mul, shape), len(content) - header_size
    if found < expected:
        raise refuse(f"is truncated: the shape {shape} needs {expected} bytes, and it has {found}")
    return np.frombuffer(content, np.uint8, expected, header_size).reshape(shape)
