"""The settings under which a script is recorded or verified, and what a trace says of them."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import warnings
from typing import Any

import numpy as np

from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf.environment import tensorflow_version, tf
from tfbridge._tf.patches import Patch
from tfbridge.errors import VersionDifferenceWarning

_VARIABLES = {
    "PYTHONHASHSEED": "0",  # The order of a set of strings would change from run to run.
    "TF_ENABLE_ONEDNN_OPTS": "0",  # 1.15 lacks these kernels, which part a right port from it.
    "NVIDIA_TF32_OVERRIDE": "0",  # TensorFloat-32 rounds a product's factors to 10 bits.
    "TF_CUDNN_DETERMINISTIC": "1",
    "MPLBACKEND": "Agg",
    "PYTHONUNBUFFERED": "1",
}
_ON_A_GPU = {
    "TF_DETERMINISTIC_OPS": "1",
    # These ops have no deterministic kernel on some releases, and are to run all the same.
    "TF_DISABLE_SEGMENT_REDUCTION_OP_DETERMINISM_EXCEPTIONS": "1",
    "TF_DISABLE_SPARSE_SOFTMAX_XENT_WITH_LOGITS_OP_DETERMINISM_EXCEPTIONS": "1",
    "TF_DISABLE_DEPTHWISE_CONV_DETERMINISM_EXCEPTIONS": "1",
}
_WARNINGS = Patch(
    "`warnings.showwarning`",
    RECORDING,
    "To keep the version differences that a script meets in its trace",
)


def variables() -> dict[str, str]:
    """Those of the script's process. What the user has set stands.

    TensorFlow is not asked for its GPUs, because the script could then no longer choose among them.
    """
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    has_a_gpu = shutil.which("nvidia-smi") is not None and not is_hidden
    return {**_VARIABLES, **(_ON_A_GPU if has_a_gpu else {}), **os.environ}


def prepare(environment: dict[str, str], differences: list[str]) -> None:
    """Fill the first now, and the second with each warning of a version difference."""
    environment.update(
        tensorflow=tensorflow_version(),
        python=platform.python_version(),
        numpy=np.__version__,
        machine=platform.machine(),
        tfbridge=sys.modules["tfbridge"].__version__,
    )
    switch = getattr(tf.config.experimental, "enable_tensor_float_32_execution", None)
    if switch is not None:
        switch(False)
    show = warnings.showwarning

    def note_and_show(
        message: Warning | str, category: type[Warning], *rest: Any, **named: Any
    ) -> None:
        if issubclass(category, VersionDifferenceWarning):
            differences.append(str(message))
        show(message, category, *rest, **named)

    _WARNINGS.set(warnings, "showwarning", note_and_show)


def device() -> str:
    """Asked after the script has run, because asking fixes which devices are visible."""
    settings = tf.config.experimental
    gpus = settings.get_visible_devices("GPU")
    if not gpus:
        return "CPU"
    details: dict[str, str] = getattr(settings, "get_device_details", lambda _: {})(gpus[0])
    return f"GPU ({details['device_name']})" if "device_name" in details else "GPU"
