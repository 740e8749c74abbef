"""What differs between TensorFlow's releases. Other folders ask here, and never for a version."""

from __future__ import annotations

from tfbridge._tf.environment import eager_is_on, is_tf1, release, tf


def has_native_v1_api() -> bool:
    """Whether `tensorflow` itself has the 1.x names and `contrib`, so that none need supplying."""
    return is_tf1()


def has_keras_3() -> bool:
    """Whether that is what `tf.keras` means."""
    return hasattr(tf.keras, "StatelessScope")


def h5py_requirement() -> str:
    """The h5py that this TensorFlow's Keras can read files with."""
    return "h5py<3" if is_tf1() else "h5py"


def autograph_fix() -> str:
    """What to do when AutoGraph fails on the installed gast."""
    return "pip install gast==0.2.2" if is_tf1() else "`pip check` names the version to install."


def xla_option() -> str | None:
    """What `tf.function` calls its XLA switch; None where it has none that works."""
    if is_tf1():
        return None
    return "jit_compile" if release() >= (2, 5) else "experimental_compile"


def runs_graphs_as_functions() -> bool:
    """Whether a placeholder graph can be run by concrete functions, with no session."""
    return not is_tf1()


def has_slow_loops_in_functions() -> bool:
    """Whether a function's control flow v2 is slower than the loops that a graph has by default."""
    return is_tf1()


def trains_on_several_workers() -> bool:
    return not is_tf1()


def takes_options_for_each_call() -> bool:
    """Whether one call of a function can choose its executor and its graph rewrites."""
    return not is_tf1()


def numpy_method_copies() -> bool:
    """Whether `EagerTensor.numpy` can be relied on for an array that shares no memory."""
    return not is_tf1()


def compares_tensors_by_identity() -> bool:
    """Whether `==` in a trace would ask if two tensors are the same object."""
    return is_tf1() or not eager_is_on()


def keras_keeps_traced_tensors() -> bool:
    """Whether Keras notes a trace's tensors on its models and metrics, and runs them later."""
    return is_tf1() or not eager_is_on()


def keras_needs_learning_phase() -> bool:
    """Whether `training=` fails to reach the layers that ask Keras's backend for it."""
    return is_tf1()


def eager_datasets_reshuffle() -> bool:
    """Whether each new iterator of an eager, seeded `Dataset.shuffle` has a new order."""
    return not is_tf1()
