"""`tf.contrib.distribute`: the strategies of `tf.distribute`, with contrib's arguments."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._base.types import Data, Strategy
from tfbridge._tf.environment import tf
from tfbridge._v1.supplied._homes import found_in
from tfbridge._v1.upstream import upstream
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

# ruff: noqa: F822 (`__getattr__` gives the names that are not defined here)
__all__ = [
    "AllReduceCrossDeviceOps",
    "CollectiveAllReduceStrategy",
    "CrossDeviceOps",
    "DistributeConfig",
    "MirroredStrategy",
    "OneDeviceStrategy",
    "ParameterServerStrategy",
    "ReplicaContext",
    "UpdateContext",
    "get_cross_replica_context",
    "get_loss_reduction",
    "get_replica_context",
    "get_strategy",
    "has_strategy",
    "in_cross_replica_context",
    "require_replica_context",
    "run_standard_tensorflow_server",
]

__getattr__ = found_in(
    "contrib.distribute",
    __all__,
    [
        "distribute",
        "python.distribute.distribute_lib",
        "python.distribute.distribution_strategy_context",
        "python.distribute.distribute_config",
        "python.distribute.distribute_coordinator",
    ],
)

_v1 = tf.compat.v1.distribute
_AllReduce: Any = upstream("python.distribute.cross_device_ops.AllReduceCrossDeviceOps")


class _WholeBatches(upstream("python.distribute.mirrored_strategy.MirroredExtended")):  # type: ignore[misc]
    """Each replica takes a whole batch, where `tf.distribute` shares one batch out among them."""

    _global_batch_size = False

    def _make_dataset_iterator(self, dataset: Data) -> object:
        return self._make_input_fn_iterator(lambda _: dataset)


class MirroredStrategy(_v1.Strategy):  # type: ignore[name-defined]
    _collective_key_base = 0  # TensorFlow's own mirrored strategies have it, for `_WholeBatches`.

    def __init__(
        self,
        devices: Sequence[str] | None = None,
        num_gpus: int | None = None,
        num_gpus_per_worker: int | None = None,
        cross_device_ops: object = None,
        auto_shard_dataset: bool = False,  # It has no effect on 1.15 either.
        cross_tower_ops: object = None,
    ) -> None:
        if sum(choice is not None for choice in (devices, num_gpus, num_gpus_per_worker)) > 1:
            raise ConfigurationError(
                "devices, num_gpus and num_gpus_per_worker each choose the devices of a "
                "MirroredStrategy. Give only one of them."
            )
        count = num_gpus_per_worker if num_gpus is None else num_gpus
        if count is not None:
            devices = [f"/device:GPU:{index}" for index in range(count)] or ["/device:CPU:0"]
        super().__init__(_WholeBatches(self, devices, cross_device_ops or cross_tower_ops))


class AllReduceCrossDeviceOps(_AllReduce):
    """The last two arguments only chose how gradients were grouped for sending."""

    def __init__(
        self,
        all_reduce_alg: str = "nccl",
        num_packs: int = 1,
        agg_small_grads_max_bytes: int = 0,
        agg_small_grads_max_group: int = 10,
    ) -> None:
        super().__init__(all_reduce_alg, num_packs)


def CollectiveAllReduceStrategy(
    num_gpus_per_worker: int = 0, communication: object = None
) -> Strategy:
    communication = communication or _v1.experimental.CollectiveCommunication.AUTO
    cluster = _one_machine("CollectiveAllReduceStrategy", num_gpus_per_worker)
    return _v1.experimental.MultiWorkerMirroredStrategy(communication, cluster)


def ParameterServerStrategy(num_gpus_per_worker: int = 0) -> Strategy:
    cluster = _one_machine("ParameterServerStrategy", num_gpus_per_worker)
    return _v1.experimental.ParameterServerStrategy(cluster)


def _one_machine(strategy: str, gpus: int) -> object:
    cluster = _v1.cluster_resolver.TFConfigClusterResolver().cluster_spec()
    if cluster:
        raise UnsupportedArgumentError(
            f"tf.contrib.distribute.{strategy} is supplied for one machine, and TF_CONFIG names "
            f"the jobs {cluster.jobs}. Unset TF_CONFIG, or port the script to tf.distribute."
        )
    return _v1.cluster_resolver.SimpleClusterResolver(cluster, num_accelerators={"GPU": gpus})
