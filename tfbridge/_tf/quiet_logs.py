"""Quiets TensorFlow's start-up, device and deprecation messages, and none of its errors."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import os
import re
import sys
import tempfile
import warnings
from typing import Iterator

from tfbridge._tf import private
from tfbridge._tf.environment import load_tensorflow
from tfbridge._tf.patches import Patch

_NOTICES = (
    rb"^WARNING: All log messages before absl::InitializeLog.*\n"
    rb"|^(I\d{4} \d\d:\d\d:|\d{4}-\d\d-\d\d [\d:.]+: I ).*\n"
    # Some builds link a CUDA plugin twice and say so; the first copy works.
    rb"|^.*(when one has already been|computation placer already) registered.*\n"
)
# Without a driver these only say that there is no GPU. With one they are faults, and stay.
_NO_GPU = (
    rb"|^.*failed call to cuInit.*\n(=== Source Location Trace.*\n(.*\.cc:\d+\n)*\n?)?"
    rb"|^.*(Could not load dynamic library 'lib(cu|nv)|TF-TRT Warning).*\n"
)
_DEPRECATION = re.compile(r"deprecated|contrib module will not be included")


_LOG_FILTER = Patch(
    "A filter on TensorFlow's logger",
    "From `quiet_logs()` on",
    "To drop deprecation notices",
)


def quiet_logs() -> None:
    """Import TensorFlow without its device and deprecation messages, and keep them off.

    Call it before `import tensorflow`, and after setting any variable that TensorFlow reads at
    import, such as `TF_USE_LEGACY_KERAS`. Errors still show, and no kernel is turned off.

    Example:
        >>> tfbridge.quiet_logs()
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")
    filters = logging.getLogger("tensorflow").filters
    if _is_worth_showing not in filters:
        _LOG_FILTER.insert(filters, len(filters), _is_worth_showing)
    for category in (DeprecationWarning, FutureWarning):
        warnings.filterwarnings(
            "ignore", category=category, module=r"(tensor(flow|board)|tf_keras)"
        )
    if "tensorflow" in sys.modules:
        return
    if os.name == "nt":
        # A Windows console does not survive the redirection of its descriptor, so the notices stay.
        load_tensorflow()
    else:
        # Some notices are printed during the import, before the log level is read.
        has_driver = _has_gpu_driver()
        with without_native_lines(_NOTICES if has_driver else _NOTICES + _NO_GPU):
            load_tensorflow()
            if not has_driver:
                # The search for a GPU happens once. A spare context leaves the user's unmade.
                private.Context().list_physical_devices()


def _has_gpu_driver() -> bool:
    if not sys.platform.startswith("linux"):
        return True
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/nvidiactl")
    return True


def _is_worth_showing(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR or not _DEPRECATION.search(record.getMessage())


@contextlib.contextmanager
def without_native_lines(notices: bytes) -> Iterator[None]:
    """Hold back what native code writes to standard error, then pass on all but the notices."""
    with contextlib.ExitStack() as stack:
        try:
            held = stack.enter_context(tempfile.TemporaryFile())
            terminal = stack.enter_context(os.fdopen(os.dup(2), "wb"))
        except OSError:  # No standard error, or nowhere to write: the notices stay.
            terminal = None
        if terminal is None:
            yield
            return
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 2)
            held.seek(0)
            terminal.write(re.sub(notices, b"", held.read(), flags=re.MULTILINE))
