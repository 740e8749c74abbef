"""Stand-ins for the modules that tensorflow-estimator imports and TensorFlow has removed."""

from __future__ import annotations

import functools
import importlib.util
from types import ModuleType
from typing import Any, Callable, Mapping, TypeVar

from tfbridge._v1.estimator_package import PACKAGE
from tfbridge.errors import ConfigurationError, UnsupportedError

_Item = TypeVar("_Item")
_Config = Any  # A `tf.estimator.RunConfig`.


def _module(name: str, **members: object) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(members)
    return module


def _for_tpus_only(name: str) -> ModuleType:
    """Each of its names is a class that can be imported and inherited from, but not called."""

    @functools.lru_cache(maxsize=None)
    def member(attribute: str) -> type:
        if attribute.startswith("__"):
            raise AttributeError(attribute)

        def refuse(*_: object, **__: object) -> None:
            raise UnsupportedError(
                f"{name}.{attribute} serves TPUEstimator on a TPU, and this TensorFlow has removed "
                "it. Set use_tpu=False to run on a CPU or GPU, or install TensorFlow 2.15."
            )

        return type(attribute, (), {"__init__": refuse})

    return _module(name, __getattr__=member)


def _set_up_strategies(config: _Config, tf_config: Mapping[str, Any]) -> None:
    """Finish a `RunConfig` that has a strategy, which must stay on one machine."""
    grouped = config._experimental_distribute
    for role in ("train_distribute", "eval_distribute"):
        strategy = getattr(grouped, role, None)
        if strategy and getattr(config, role):
            raise ConfigurationError(
                f"RunConfig got {role} both directly and in experimental_distribute. Give it once."
            )
        if strategy:
            setattr(config, f"_{role}", strategy)
    jobs = tf_config.get("cluster", {})
    spans_machines = getattr(grouped, "remote_cluster", None) or (jobs and "master" not in jobs)
    if config.train_distribute and spans_machines:
        raise UnsupportedError(
            "This TensorFlow has removed what runs an Estimator's train_distribute across a "
            "cluster. Unset TF_CONFIG and remote_cluster to use one machine, or install "
            "TensorFlow 2.15."
        )
    config._distribute_coordinator_mode = None
    config._init_distributed_setting_from_environment_var(tf_config)
    config._maybe_overwrite_session_config_for_distributed_training()


def _unregistered(*names: str, v1: object = None) -> Callable[[_Item], _Item]:
    """Replaces a decorator that fills a removed table, and calls every name deprecated."""
    return lambda definition: definition


_REMOVED = [
    _module(
        "tensorflow.python.distribute.estimator_training",
        init_run_config=_set_up_strategies,
        should_run_distribute_coordinator=lambda config: False,
    ),
    _for_tpus_only("tensorflow.python.tpu.session_support"),
    _for_tpus_only("tensorflow.python.tpu.tpu_embedding"),
    _for_tpus_only("tensorflow.python.tpu.tpu_embedding_gradient"),
]
_EXPORT = _module(f"{PACKAGE}.python.estimator.estimator_export", estimator_export=_unregistered)
STAND_INS = {
    module.__name__: module
    for module in (_EXPORT, *_REMOVED)
    if module is _EXPORT or importlib.util.find_spec(module.__name__) is None
}
