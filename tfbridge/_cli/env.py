"""`tfbridge env`."""

from __future__ import annotations

import platform

from tfbridge._base import installation
from tfbridge._executors.eager_call import why_not_by_name
from tfbridge._executors.select import MODES, why_unavailable
from tfbridge._executors.session.callables import why_not_callables
from tfbridge._tf import environment as environment
from tfbridge._tf.quiet_logs import quiet_logs
from tfbridge.errors import TfBridgeError


def report_environment(own_version: str) -> int:
    def show(label: str, value: object) -> None:
        print(f"{label:<12}{value}", flush=True)

    versions = installation.installed_versions()
    show("tfbridge", own_version)
    show("Python", f"{platform.python_version()} ({platform.machine()})")
    show("NumPy", versions.get("numpy"))
    # These come first because some of them crash the import of TensorFlow.
    problems = installation.bad_pairings(versions, installation.legacy_keras_requested())
    for problem in problems:
        show("problem", problem)
    try:
        quiet_logs()
        show("TensorFlow", environment.tensorflow_version())
        show("Keras", environment.keras_flavour())
    except (TfBridgeError, ImportError) as error:
        show("problem", error)
        return 1
    eager = environment.eager_is_on()
    for mode in MODES:
        reason = why_unavailable(mode, eager)
        show(mode, f"not by default. {reason}" if reason else "available")
    for label, reason in (("sessions", why_not_callables()), ("functions", why_not_by_name())):
        show(label, f"public API, because {reason}" if reason else "fast path")
    return 1 if problems else 0
