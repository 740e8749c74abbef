"""Whether a faster, private call into TensorFlow may be used. Each must pass a self-test once."""

from __future__ import annotations

import functools
import os
from typing import Callable

SWITCH = "TFBRIDGE_PUBLIC_API"


def why_not(probe: Callable[[], bool]) -> str | None:
    """None if the call that `probe` tests can be used."""
    return f"{SWITCH} is set" if os.environ.get(SWITCH, "0") not in ("", "0") else _tried(probe)


@functools.lru_cache(maxsize=None)
def _tried(probe: Callable[[], bool]) -> str | None:
    try:
        return None if probe() else "the private call gave a wrong result"
    except Exception as error:
        return f"the private call failed with {type(error).__name__}"
