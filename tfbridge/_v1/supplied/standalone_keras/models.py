"""Models whose `compile` reads names, masks and weights as Keras 2.2's does."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any

from tfbridge._base.types import Tensor
from tfbridge._tf.environment import is_tf1, tf
from tfbridge._v1.supplied.keras._model_family import Dialect, ModelFamily
from tfbridge._v1.supplied.standalone_keras import layers, losses, optimizers
from tfbridge._v1.supplied.standalone_keras._added_metrics import MetricLists
from tfbridge._v1.supplied.standalone_keras._batch_means import (
    metric_by_batch,
    output_losses_by_batch,
)
from tfbridge._v1.supplied.standalone_keras._custom_layers import extend_layers
from tfbridge._v1.supplied.standalone_keras._generator_loss import BatchLosses, run_batch
from tfbridge._v1.supplied.standalone_keras._spellings import respelled
from tfbridge._v1.upstream import keras_source, upstream

__all__ = [
    "Input",
    "InputLayer",
    "Model",
    "Sequential",
    "clone_model",
    "load_model",
    "model_from_config",
    "model_from_json",
]

_losses = keras_source("losses")
# Keras opens this scope itself. The last division in it is by the batch size.
_ACTIVITY_SCOPE = re.compile(r"(^|/)ActivityRegularizer(_\d+)?/[^/]+$")
_GENERATOR_SPELLINGS = {
    "max_q_size": "max_queue_size",
    "nb_worker": "workers",
    "pickle_safe": "use_multiprocessing",
}
# The arguments after the generator, as in Keras 2.3. Keras 2.2 wants nearly all of them named.
_QUEUE_ORDER = ("max_queue_size", "workers", "use_multiprocessing")
_PASS_ORDER = ("steps", "callbacks", *_QUEUE_ORDER, "verbose")
_FIT_ORDER = (
    "steps_per_epoch", "epochs", "verbose", "callbacks", "validation_data", "validation_steps",
    "validation_freq", "class_weight", *_QUEUE_ORDER, "shuffle", "initial_epoch",
)  # fmt: skip


def _named(order: tuple[str, ...], args: tuple[Any, ...]) -> dict[str, Any]:
    if len(args) > len(order):
        raise TypeError(f"Too many arguments. After the generator come {', '.join(order)}.")
    return dict(zip(order, args))


def _pass_options(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    kwargs = respelled(kwargs, {**_GENERATOR_SPELLINGS, "val_samples": "steps"})
    return {"verbose": 0, **dict(**_named(_PASS_ORDER, args), **kwargs)}


class _Wrapper(_losses.LossFunctionWrapper):  # type: ignore[name-defined]
    given: Any

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.given(y_true, y_pred, **self._fn_kwargs)


def _for_whole_batch(loss: Any) -> Any:
    """An activity penalty as it was before `tf.keras` divided it by the batch size."""
    op = getattr(loss, "op", None)
    if op is None or op.type != "RealDiv" or not _ACTIVITY_SCOPE.search(op.name):
        return loss
    if hasattr(loss, "_is_undivided"):  # By an inner model; this division is the penalty's own.
        return loss
    whole = op.inputs[0]
    whole._unconditional_loss, whole._is_undivided = loss._unconditional_loss, True
    return whole


class _Keras22(Dialect):
    _optimizer_names = optimizers.NAMES
    _functions_by_name = losses.BY_NAME
    _loss_wrapper = _Wrapper
    _layer_classes = layers.OWN_CLASSES

    @staticmethod
    def _restored(loss: Any) -> Any:
        names = (name for name in losses.BY_NAME if getattr(_losses, name, ()) is loss)
        return losses.BY_NAME.get(next(names, ""), loss)

    @staticmethod
    def _loss_weights_of(mask: Any, sample_weight: Any) -> tuple[Any, Any]:
        """The mean leaves out what is masked, and what has the weight 0."""
        if mask is not None:
            mask = mask / tf.reduce_mean(mask)
        if sample_weight is not None:
            counted = tf.cast(tf.not_equal(sample_weight, 0), sample_weight.dtype)
            sample_weight = sample_weight / tf.reduce_mean(counted)
        return mask, sample_weight

    def compile(self: Any, *args: Any, **kwargs: Any) -> None:
        vars(self).pop("_metric_lists", None)
        Dialect.compile(self, *args, **kwargs)

    def _prepare_total_loss(self: Any, masks: Any) -> Any:
        with output_losses_by_batch(self):
            return Dialect._prepare_total_loss(self, masks)

    def _handle_per_output_metrics(
        self: Any, metrics_dict: Any, y_true: Any, y_pred: Any, mask: Any, weights: Any = None
    ) -> list[Tensor]:
        handle, results = self._keras()._handle_per_output_metrics, []
        for name, metric in metrics_dict.items():
            if type(metric) is not keras_source("metrics").MeanMetricWrapper:  # Not a function.
                results += handle({name: metric}, y_true, y_pred, mask, weights)
                continue
            kept = None if mask is None else tf.cast(mask, metric.dtype)
            with metric_by_batch(self, metric, self._loss_weights_of(kept, weights)):
                results += handle({name: metric}, y_true, y_pred, None)
        return results

    def _lists(self: Any) -> MetricLists:
        names = self._keras().metrics_names
        lists: MetricLists | None = vars(self).get("_metric_lists")
        if lists is None or lists.compiled_names != names:
            lists = MetricLists(names, self._keras()._get_training_eval_metrics())
            vars(self)["_metric_lists"] = lists
        return lists

    @property
    def metrics_names(self) -> list[str]:
        return self._lists().names

    @metrics_names.setter
    def metrics_names(self, names: list[str]) -> None:
        self._lists().names[:] = names

    @property
    def metrics_tensors(self) -> list[Tensor]:
        return self._lists().tensors

    @metrics_tensors.setter
    def metrics_tensors(self, tensors: list[Tensor]) -> None:
        self._lists().tensors[:] = tensors

    def _get_training_eval_metrics(self: Any) -> list[Any]:
        lists = vars(self).get("_metric_lists")
        return [*self._keras()._get_training_eval_metrics(), *(lists.means(self) if lists else ())]

    def add_loss(self: Any, losses: Any, *args: Any, **kwargs: Any) -> None:
        """A tensor joins `_losses`, which scripts empty between compiles, and adds no layer."""
        given = tf.nest.flatten(losses)
        if args or kwargs or not self._is_graph_network or not all(map(tf.is_tensor, given)):
            self._keras().add_loss(losses, *args, **kwargs)
            return
        for loss in map(tf.convert_to_tensor, given):
            # Keras adds the losses up without broadcasting.
            loss = tf.reshape(loss, ()) if loss.shape.num_elements() == 1 else loss
            loss._unconditional_loss = True
            self._losses.append(loss)

    @property
    def losses(self) -> list[Tensor]:
        return [_for_whole_batch(loss) for loss in self._keras().losses]

    @property
    def uses_learning_phase(self: Any) -> bool:
        phase = upstream("keras.backend").learning_phase()
        if not tf.is_tensor(phase):
            return False
        reached = keras_source("utils.tf_utils").get_reachable_from_inputs([phase])
        return not {id(each) for each in reached}.isdisjoint(map(id, self.outputs))

    def __reduce__(self: Any) -> tuple[Any, ...]:
        """A model is pickled and copied as its HDF5 file, with the state of its optimizer."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.h5")
            hdf5 = keras_source("saving.legacy.hdf5_format", "saving.hdf5_format")
            hdf5.save_model_to_hdf5(self, str(path))
            return model_from_bytes, (path.read_bytes(), bool(getattr(self, "optimizer", None)))

    def __deepcopy__(self, memo: object = None) -> Any:
        load, arguments = self.__reduce__()
        return load(*arguments)

    __copy__ = __deepcopy__

    def _whole_pass(self: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        """What a pass left in the metrics would count towards those of the next single batch."""
        result = getattr(self._keras(), method)(*args, **kwargs)
        self.reset_metrics()
        return result

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        return self._whole_pass("fit", *args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        return self._whole_pass("evaluate", *args, **kwargs)

    def _from_generator(self: Any, method: str, generator: Any, **kwargs: Any) -> Any:
        """After 1.15, the methods for generators only warn and call the plain ones."""
        name = f"{method}_generator" if is_tf1() else method
        if method == "predict":
            return getattr(self._keras(), name)(generator, **kwargs)
        seen = BatchLosses()
        if method == "fit":
            kwargs["callbacks"] = [*seen.callbacks(), *(kwargs.get("callbacks") or ())]
        with seen.watching(self):
            result = self._whole_pass(name, generator, **kwargs)
        if method == "fit":
            return result
        if isinstance(result, list):
            return [seen.mean("val_loss", result[0]), *result[1:]]
        return seen.mean("val_loss", result)

    def train_on_batch(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return run_batch(self, "train_on_batch", "loss", x, *args, **kwargs)

    def test_on_batch(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return run_batch(self, "test_on_batch", "val_loss", x, *args, **kwargs)

    def evaluate_generator(self, generator: Any, *args: Any, **kwargs: Any) -> Any:
        return self._from_generator("evaluate", generator, **_pass_options(args, kwargs))

    def predict_generator(self, generator: Any, *args: Any, **kwargs: Any) -> Any:
        return self._from_generator("predict", generator, **_pass_options(args, kwargs))

    def fit_generator(self, generator: Any, *args: Any, **kwargs: Any) -> Any:
        spellings = {"nb_epoch": "epochs", "nb_val_samples": "validation_steps"}
        kwargs = respelled(kwargs, {**_GENERATOR_SPELLINGS, **spellings})
        if "samples_per_epoch" in kwargs:
            kwargs["samples_per_epoch"] //= getattr(generator, "batch_size", 1)
        kwargs = respelled(kwargs, {"samples_per_epoch": "steps_per_epoch"})
        return self._from_generator("fit", generator, **_named(_FIT_ORDER, args), **kwargs)


def model_from_bytes(content: bytes, is_compiled: bool) -> Any:
    """Pickles hold the name and the module of this function, so both have to stay."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.h5")
        path.write_bytes(content)
        return FAMILY.load_model(str(path), compile=is_compiled)


extend_layers()
FAMILY = ModelFamily(
    _Keras22, lambda kwargs: respelled(kwargs, {"input": "inputs", "output": "outputs"})
)
Input, InputLayer = upstream("keras.Input"), upstream("keras.layers.InputLayer")
Model, Sequential = FAMILY.Model, FAMILY.Sequential
clone_model = FAMILY.adopting(upstream("keras.models.clone_model"))
load_model = FAMILY.load_model
model_from_config, model_from_json = FAMILY.model_from_config, FAMILY.model_from_json
