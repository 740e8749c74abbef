"""Runs a step on the replicas of a `tf.distribute` strategy, each with its part of the batch."""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Callable, ContextManager, Iterator, Sequence

from tfbridge._base import nest
from tfbridge._base.types import Data, Fetches, Proto, Strategy, Tensor, Variable
from tfbridge._executors.inline_policy import default_config
from tfbridge._losses.losses import mask_of
from tfbridge._tf import capabilities, private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tf.variables import copies_of, is_variable, name_of, unwrap
from tfbridge._tracing.executor import ExecutorScope
from tfbridge.errors import ConfigurationError, StepError, UnsupportedError

_ONE_WORKER = {"MirroredStrategy", "MirroredStrategyV1"}
_MANY_WORKERS = {"CollectiveAllReduceStrategy", "CollectiveAllReduceStrategyV1"}


_LOSS_CALL = Patch(
    "`Loss.__call__`, which runs as if outside the strategy",
    "While a step is traced under a strategy",
    "Keras would refuse to average, or divide by the number of replicas",
)


class Replica:
    """One replica's view of a step, while it is traced."""

    def __init__(self, strategy: Strategy, rows: Tensor) -> None:
        self._strategy, self._context = strategy, tf.distribute.get_replica_context()
        self.count = strategy.num_replicas_in_sync
        index = tf.cast(self._context.replica_id_in_sync_group, tf.int32)
        self._rows, self._start = rows, rows * index // self.count
        self._own = rows * (index + 1) // self.count - self._start
        self._share = tf.cast(self._own, tf.float64) / tf.cast(rows, tf.float64)

    def share(self, like: Tensor) -> Tensor:
        """Its part of the batch, from 0 to 1."""
        return tf.cast(self._share, like.dtype)

    def total(self, values: Sequence[Tensor]) -> list[Tensor]:
        """Each value's sum over the replicas."""
        return list(self._context.all_reduce(tf.distribute.ReduceOp.SUM, list(values)))

    def once(self, action: Callable[[], Any]) -> Any:
        """Do this once on each worker, with the first replica's values."""
        return self._context.merge_call(lambda _: action())

    def check_mirrored(self, variables: Sequence[Variable]) -> None:
        for variable in variables:
            if not self._strategy.extended.variable_created_in_scope(unwrap(variable)):
                raise ConfigurationError(
                    f"{name_of(variable)} was not made under the loop's strategy. Make and build "
                    "the model inside `with strategy.scope():`."
                )

    def check_own(self, terms: Sequence[Tensor]) -> None:
        """A layer that waits for the other replicas lets them overwrite the terms before it."""
        if any(term.device not in ("", self._share.device) for term in terms):
            raise UnsupportedError(
                "With strategy=, this Keras mixes up the replicas' add_loss terms and activity "
                "regularizers before a BatchNormalization. Compute those terms in a loop.step."
            )

    def part_of(self, value: Data) -> Data:
        if isinstance(value, tf.SparseTensor):
            raise UnsupportedError("A sparse batch cannot be split for strategy=. Make it dense.")
        if not _has_rows(value):
            return value
        message = (
            "With strategy=, each array that a step is given is split, so all need one row for "
            "each sample. Keep any other in a loop.variable."
        )
        with tf.control_dependencies(
            [tf.debugging.assert_equal(_count(value), self._rows, message=message)]
        ):
            # A replica that is left with no row takes one, which counts for nothing.
            end = self._start + tf.maximum(self._own, 1)
        return value[self._start : end]

    def joined(self, result: Data) -> Data:
        """The result for the whole batch, from each replica's."""
        leaves = tf.nest.flatten(result)
        places = [i for i, leaf in enumerate(leaves) if tf.is_tensor(leaf) or is_variable(leaf)]
        tensors = [tf.convert_to_tensor(unwrap(leaves[place])) for place in places]
        totals = self.total(list(map(self._addend, tensors))) if tensors else []
        for place, tensor, total in zip(places, tensors, totals):
            leaves[place] = tf.cast(total, tensor.dtype)
        return tf.nest.pack_sequence_as(result, leaves)

    def _addend(self, tensor: Tensor) -> Tensor:
        rank = tensor.shape.ndims
        if rank == 0 and tensor.dtype.is_floating:
            return tf.math.multiply_no_nan(tensor, self.share(tensor))
        if not rank or tensor.dtype == tf.string or tensor.shape.as_list()[0] is not None:
            raise StepError(
                "With strategy=, a step returns means as floats, or numbers with one row for each "
                f"sample; got {tensor.dtype.name} of shape {tensor.shape}."
            )
        own = tf.cast(tensor, tf.int32) if tensor.dtype == tf.bool else tensor
        rows = [self._start, self._rows - self._start - self._own]
        return tf.pad(own[: self._own], [rows, *[[0, 0]] * (rank - 1)])

    def agree_on_statistics(self, variables: Sequence[Variable]) -> None:
        """Each replica moves its own BatchNorm averages. After this, any copy can be saved."""
        apart = [
            variable
            for variable in map(unwrap, variables)
            if self._strategy.extended.variable_created_in_scope(variable)
            and variable.dtype.is_floating
            and not variable.trainable
            and (variable.synchronization.name == "ON_READ", variable.aggregation.name)
            in ((True, "MEAN"), (False, "NONE"))
        ]
        for variable, total in zip(
            apart, self.total([v.read_value() for v in apart]) if apart else ()
        ):
            variable.assign(total / self.count)


def _has_rows(value: Data) -> bool:
    return isinstance(value, (tf.Tensor, tf.RaggedTensor)) and value.shape.ndims != 0


def _count(value: Tensor) -> Tensor:
    return value.nrows(tf.int32) if isinstance(value, tf.RaggedTensor) else tf.shape(value)[0]


class Replicas:
    def __init__(self, strategy: Strategy) -> None:
        kinds = {base.__name__ for base in type(strategy).__mro__}
        self.has_many_workers = bool(kinds & _MANY_WORKERS)
        if not (
            kinds & _ONE_WORKER
            or (self.has_many_workers and capabilities.trains_on_several_workers())
        ):
            raise UnsupportedError(
                f"strategy= cannot be a {type(strategy).__name__}. Give a MirroredStrategy or, on "
                "TensorFlow 2, a MultiWorkerMirroredStrategy."
            )
        self.strategy = strategy
        self.is_chief = not self.has_many_workers or bool(strategy.extended.should_checkpoint)

    def session_config(self, config: Proto) -> Proto:
        """A session has one CPU device unless it is told otherwise."""
        specs = map(tf.DeviceSpec.from_string, self.strategy.extended.worker_devices)
        cpus = max((s.device_index or 0 for s in specs if s.device_type == "CPU"), default=0) + 1
        if config is None and cpus > 1:
            config = default_config()
            config.device_count["CPU"] = max(cpus, config.device_count["CPU"])
        return config

    def run(
        self,
        scope: ExecutorScope,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        trains: bool,
    ) -> Data:
        batch = next(filter(_has_rows, tf.nest.flatten([args, kwargs])), None)
        if batch is None:
            raise StepError(
                "With strategy=, a step needs a dense batch to split. Give it an array."
            )
        rows, results = _count(batch), {}

        def on_replica() -> None:
            replica = Replica(self.strategy, rows)
            with scope.lent_to(replica), self._mirroring_in_the_outer_graph():
                own_args, own_kwargs = tf.nest.map_structure(replica.part_of, [args, kwargs])
                result = replica.joined(scope.call(function, *own_args, **own_kwargs))
                if trains:
                    replica.agree_on_statistics(list(filter(is_variable, scope.survey.reached())))
            results[threading.get_ident()] = result

        run = getattr(self.strategy, "run", None) or self.strategy.experimental_run_v2
        losses = _LOSS_CALL.intercept(tf.keras.losses.Loss, "__call__", _as_on_one_device)
        with self.strategy.scope(), losses:
            run(tf.autograph.experimental.do_not_convert()(on_replica))
        scope.minimized.clear()  # Each is one replica's.
        return next(iter(results.values()))

    def _mirroring_in_the_outer_graph(self) -> ContextManager[Any]:
        """An optimizer makes its slots there, where a session's strategy would not hear of them."""
        with tf.init_scope():
            graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()

        def create(make: Callable[..., Any], **options: Any) -> Variable:
            with tf.compat.v1.colocate_with(None, ignore_existing=True):
                options["use_resource"] = True
                return self.strategy.extended._create_variable(make, **options)

        return contextlib.nullcontext() if graph is None else graph._variable_creator_scope(create)


def _as_on_one_device(original: Callable[..., Any], loss: Any, *args: Any, **kwargs: Any) -> Tensor:
    """Under a strategy a Keras loss refuses to average, or divides by the number of replicas."""
    is_masked = any(mask_of(value) is not None for value in (*args, *kwargs.values()))
    if loss.reduction in ("sum", "mean_with_sample_weight") or is_masked:
        raise UnsupportedError(
            f"With strategy=, a loss must be a mean over samples, and this {type(loss).__name__} "
            "is a sum, a weighted mean or masked. Give the loss by name, or use another reduction."
        )
    with _outside_the_strategy():
        return original(loss, *args, **kwargs)


@contextlib.contextmanager
def _outside_the_strategy() -> Iterator[None]:
    modes = private.distribution_context
    modes._push_per_thread_mode(modes._get_default_replica_mode())
    with _LOSS_CALL.until_exit(modes._pop_per_thread_mode):
        yield


def first_copies(fetches: Fetches) -> Fetches:
    """Reading a distributed variable as a whole could wait for the other workers."""
    return nest.map_leaves(
        lambda fetch: copies_of(fetch)[0] if is_variable(fetch) else fetch,
        fetches,
        is_leaf=lambda container: type(container) not in (list, tuple),
    )
