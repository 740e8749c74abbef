"""The table of known differences between versions, and the checks that warn of them."""

from __future__ import annotations

import sys
import types
from typing import Any, Callable, NamedTuple, Sequence

from tfbridge._base.types import AnyOptimizer, Gradient, Layer, Model, Tensor, Variable
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import HOMES, keras_of
from tfbridge._tf.keras.layers import keras_class_names, stranded_layers
from tfbridge._tf.logits import logits_of
from tfbridge._tf.scope import Scope
from tfbridge.errors import VersionDifferenceWarning


class Difference(NamedTuple):
    subject: str
    differs: str
    remedy: str
    # When the loop warns; or, after "Never:", why it does not.
    warns: str


_NAMED = "Give the optimizer by name, as `tfbridge.Optimizer({!r}, ...)`."

DIFFERENCES = {
    "cosine-sign": Difference(
        "Keras's cosine similarity loss",
        "It is +cos on 1.15, where minimizing it pushes vectors apart, and -cos on TF2.",
        "Use `loss='cosine_similarity'`, which is -cos everywhere, or write it out in a step.",
        "A step uses Keras's function or class.",
    ),
    "logits-twice": Difference(
        "`from_logits=True` on a softmax or sigmoid output",
        "1.15 applies the activation twice; TF2 recovers the logits.",
        "Remove the model's last activation, or set `from_logits=False`.",
        "A Keras loss class or function is given such an output.",
    ),
    "masked-loss": Difference(
        "A Keras loss class on a masked output",
        "1.15 and 2.4 count the padded positions; 2.15 and later leave them out.",
        "Give the loss by name or as a function, which leaves them out everywhere.",
        "Such a loss is given such an output.",
    ),
    "huber-sum": Difference(
        "`Huber` with the reduction `sum` or `none`",
        "1.15 keeps every element; TF2 first averages the last axis.",
        "Use the default reduction and scale the loss yourself.",
        "A step uses such a loss.",
    ),
    "float64-loss": Difference(
        "A Keras loss class on a float64 output",
        "Keras 3 computes it in float32; earlier versions keep float64.",
        "Give the loss `dtype='float64'`, or give it by name.",
        "Such a loss is given such an output on Keras 3.",
    ),
    "rmsprop-epsilon": Difference(
        "Keras's `RMSprop` without momentum",
        "1.15 and 2.4 add epsilon outside the square root, 2.15 and later inside it, which "
        "matters when gradients are small.",
        _NAMED.format("rmsprop"),
        "It makes an update.",
    ),
    "nadam-schedule": Difference(
        "Keras's `Nadam`",
        "Its momentum schedule is one thing on 1.15 and 2.4, another on 2.15 and a third on "
        "Keras 3.",
        _NAMED.format("nadam"),
        "It makes an update.",
    ),
    "adagrad-start": Difference(
        "`compile(optimizer='adagrad')`",
        "The accumulator starts at 0 on 1.15 and at 0.1 on TF2.",
        _NAMED.format("adagrad"),
        "An `Adagrad` that starts at 0 makes an update on 1.15.",
    ),
    "optimizer-decay": Difference(
        "An optimizer's `decay=`",
        "1.15 and 2.4 honour it, 2.15 refuses it and Keras 3 ignores it.",
        "Give `InverseTimeDecay(rate, 1, decay)` as the learning rate.",
        "An optimizer that honours it makes an update.",
    ),
    "sparse-rows": Difference(
        "A sparse gradient, such as an embedding's, with momentum, Adamax, Adadelta or Ftrl",
        "1.15 and 2.4 move only the rows in the batch; later versions move others too.",
        "Give the optimizer by name, as a `tfbridge.Optimizer`.",
        "Such a Keras optimizer is given a sparse gradient.",
    ),
    "sparse-repeats": Difference(
        "A sparse gradient, such as an embedding's, with Adam, Adagrad or RMSprop",
        "Keras 3 squares the parts of a repeated row before it sums them; earlier versions sum "
        "them first.",
        "Give the optimizer by name, as a `tfbridge.Optimizer`.",
        "Such an optimizer of Keras 3 is given a sparse gradient.",
    ),
    "hard-sigmoid": Difference(
        "`hard_sigmoid`, the default `recurrent_activation` of LSTM and GRU on 1.15",
        "TF2's LSTM and GRU default to `sigmoid`, its GRU also to `reset_after=True`, and "
        "Keras 3 changed the slope of `hard_sigmoid` from 0.2 to 1/6.",
        "Give `recurrent_activation='sigmoid'`, or `lambda x: tf.clip_by_value(0.2 * x + 0.5, "
        "0., 1.)` to keep 1.15's numbers; give a GRU its `reset_after` too.",
        "A step or a layer uses `hard_sigmoid`. TF2's default cannot be told from an explicit "
        "`sigmoid`, so it is quiet.",
    ),
    "frozen-batchnorm": Difference(
        "A frozen `BatchNormalization` in a training step",
        "1.15 normalizes with the batch's statistics, TF2 with the moving ones.",
        "Use `tf.compat.v2.keras.layers.BatchNormalization` on 1.15, or call the frozen part "
        "with `training=False`.",
        "Such a layer runs with `training` true, other than `compat.v2`'s on 1.15.",
    ),
    "frozen-parent": Difference(
        "An unfrozen layer inside a frozen model",
        "Keras 3 trains it; earlier versions do not, and nor does the loop on any version.",
        "Unfreeze the model around it, then freeze its other layers.",
        "The target of an update holds such a layer.",
    ),
    "l1-l2-defaults": Difference(
        "`regularizers.l1_l2()` without factors",
        "Both factors are 0.01 before Keras 3 and 0 on it.",
        "Give both factors.",
        "A step on Keras 3 uses an `L1L2` whose factors are both 0.",
    ),
    "batchnorm-variance": Difference(
        "`BatchNormalization`'s moving variance on images",
        "Before Keras 3 each batch's variance is multiplied by n/(n-1), where n is batch size "
        "times height times width. Training losses are not affected.",
        "Give `fused=False` before Keras 3.",
        "Never: nearly every convolutional model has it, and n is rarely small.",
    ),
    "saturated-crossentropy": Difference(
        "Keras's crossentropy on saturated probabilities",
        "Whether it recovers the logits or clips at 1e-7 depends on the version, the rank and "
        "the mode.",
        "Give the loss by name, or use logits with `from_logits=True`.",
        "Never: it depends on the values.",
    ),
    "callable-rate": Difference(
        "A function or a variable as a Keras optimizer's learning rate",
        "The optimizers of Keras 2.11 to 2.15 and tf-keras read it once, when they are made, and "
        "Keras 3 refuses a variable.",
        "Use a `tfbridge.Optimizer`, a schedule or `loop.learning_rate`.",
        "Such an optimizer makes an update under `strategy=`. Without one, the loop follows the "
        "function or variable. Both need `tfbridge` to be imported before the optimizer is made.",
    ),
    "lr-argument": Difference(
        "An optimizer's `lr=`",
        "1.15 and 2.4 honour it, 2.15 and tf-keras ignore it with a log line and Keras 3 refuses "
        "it.",
        "Write `learning_rate=`.",
        "An optimizer that ignored it makes an update in a graph. With eager execution on, the "
        "loop applies it. Both need `tfbridge` to be imported before the optimizer is made.",
    ),
    "randomness": Difference(
        "Initializers and dropout",
        "The same seed gives other weights and masks on each version.",
        "Set the weights from NumPy, and use `tf.random.stateless_uniform` for masks.",
        "Never: every model has it.",
    ),
}


def warn_of(scope: Scope, key: str) -> None:
    row = DIFFERENCES[key]
    message = f"[{key}] {row.subject} differs between versions. {row.differs} {row.remedy}"
    scope.warn_once(key, message, VersionDifferenceWarning)


# Keras's functions whose use matters, by their own name and that of their module. A public name
# can be an alias: 1.15 defines `cosine_similarity` as `cosine_proximity`.
_FUNCTIONS = {
    ("losses", "cosine_similarity"): "cosine-sign",
    ("losses", "cosine_proximity"): "cosine-sign",
    ("activations", "hard_sigmoid"): "hard-sigmoid",
    ("backend", "hard_sigmoid"): "hard-sigmoid",
    ("losses", "binary_crossentropy"): "logits-twice",
    ("losses", "categorical_crossentropy"): "logits-twice",
    ("losses", "sparse_categorical_crossentropy"): "logits-twice",
}
# 1.15's AutoGraph rewrites a function that is inside a `partial`, and renames it.
_FUNCTIONS.update({(module, f"tf__{name}"): key for (module, name), key in _FUNCTIONS.items()})
_WATCHED = {"call", "__call__", *(name for _, name in _FUNCTIONS)}


def _row_of(module: str, name: str) -> str | None:
    is_keras = module.startswith(HOMES)
    return _FUNCTIONS.get((module.rpartition(".")[2], name)) if is_keras else None


def check_reached(scope: Scope) -> None:
    """Check what a step can reach, for it may call a `tf.function` that was traced before."""
    for value in scope.reached():
        parts = vars(value).values() if "Layer" in keras_class_names(value) else ()
        for part in (value, *parts):
            if isinstance(part, types.FunctionType):
                key = _row_of(str(part.__module__), part.__name__)
                if key in ("cosine-sign", "hard-sigmoid"):
                    warn_of(scope, key)
            else:
                _check_object(scope, part)


def _check_object(scope: Scope, value: Any) -> None:
    kinds = keras_class_names(value)
    if {"Loss", "CosineSimilarity"} <= kinds:
        warn_of(scope, "cosine-sign")
    elif "Huber" in kinds and value.reduction in ("sum", "none", None):
        warn_of(scope, "huber-sum")
    elif "L1L2" in kinds and not (
        keras_of(value).has_default_l1_l2_factors or value.l1 or value.l2
    ):
        warn_of(scope, "l1-l2-defaults")


class KerasCalls:
    """The calls of Keras that a step really makes, however its code spells them.

    A function that was imported by name cannot be hooked, so each op looks at who is making it.
    """

    def __init__(self) -> None:
        self._calls: dict[types.FrameType, tuple[str | None, dict[str, Any]]] = {}
        self._normalizations: list[tuple[Any, Any]] = []

    def note_op(self, *op: object) -> None:
        frame: types.FrameType | None = sys._getframe(1)
        while frame is not None:
            if frame.f_code.co_name in _WATCHED and frame not in self._calls:
                module = str(frame.f_globals.get("__name__"))
                if module.startswith(HOMES):
                    key = _row_of(module, frame.f_code.co_name)
                    self._calls[frame] = key, dict(frame.f_locals)
            frame = frame.f_back

    def note_normalization(
        self, original: Callable[..., Any], layer: Layer, training: object = None
    ) -> object:
        """Stands for `_get_training_value`, where Keras 2 overrules a frozen layer's `training`."""
        self._normalizations.append((layer, training))
        return original(layer, training)

    def check(self, scope: Scope) -> None:
        calls, self._calls = self._calls, {}
        for frame, (key, arguments) in calls.items():
            if key is None:
                self._check_method(scope, frame.f_code.co_name, arguments)
            elif key != "logits-twice" or (
                arguments.get("from_logits") is True and _is_activated(arguments.get("y_pred"))
            ):
                warn_of(scope, key)
        for layer, training in self._normalizations:
            differs = keras_of(layer).frozen_batchnorm_differs(layer)
            if differs and not layer.trainable and _may_be_true(training):
                warn_of(scope, "frozen-batchnorm")

    def _check_method(self, scope: Scope, name: str, arguments: dict[str, Any]) -> None:
        owner, prediction = arguments.get("self"), arguments.get("y_pred")
        kinds = keras_class_names(owner)
        is_noted = keras_of(owner).has_training_value_method  # By `note_normalization`.
        _check_object(scope, owner)
        if "Loss" in kinds and name == "__call__" and tf.is_tensor(prediction):
            check_loss_call(scope, owner, prediction, getattr(prediction, "_keras_mask", None))
        elif "BatchNormalization" in kinds and name == "call" and not is_noted:
            self._normalizations.append((owner, arguments.get("training")))


def _may_be_true(training: object) -> bool:
    value = tf.get_static_value(training) if tf.is_tensor(training) else bool(training)
    return value is None or bool(value)


def _is_activated(prediction: Tensor) -> bool:
    return any(logits_of(prediction, kind) is not None for kind in ("Softmax", "Sigmoid"))


def check_targets(scope: Scope, targets: Sequence[Model], variables: Sequence[Variable]) -> None:
    trained = set(map(id, variables))  # Another target may be that very layer.
    for layer in (layer for target in targets for layer in stranded_layers(target)):
        if not trained.issuperset(map(id, layer.trainable_weights)):
            warn_of(scope, "frozen-parent")


def check_loss_call(scope: Scope, loss: Any, prediction: Tensor, mask: Tensor) -> None:
    if getattr(loss, "_fn_kwargs", {}).get("from_logits") and _is_activated(prediction):
        warn_of(scope, "logits-twice")
    if mask is not None:
        warn_of(scope, "masked-loss")
    is_narrowed = not keras_of(loss).losses_follow_float64 and prediction.dtype == tf.float64
    if is_narrowed and loss.dtype != "float64":
        warn_of(scope, "float64-loss")


def check_update(scope: Scope, optimizer: AnyOptimizer, gradients: Sequence[Gradient]) -> None:
    kinds = keras_class_names(optimizer)
    if not kinds:
        return
    state, keras = vars(optimizer), keras_of(optimizer)
    has_momentum = bool(state.get("_momentum") is True or state.get("momentum"))
    if "RMSprop" in kinds and not has_momentum:
        warn_of(scope, "rmsprop-epsilon")
    if "Nadam" in kinds:
        warn_of(scope, "nadam-schedule")
    elif state.get("_initial_decay"):  # Nadam keeps its schedule's pace there.
        warn_of(scope, "optimizer-decay")
    is_old_adagrad = keras.adagrad_may_start_at_zero and "Adagrad" in kinds
    if is_old_adagrad and not state.get("_initial_accumulator_value"):
        warn_of(scope, "adagrad-start")
    if any(isinstance(gradient, tf.IndexedSlices) for gradient in gradients):
        if has_momentum or kinds & {"Adamax", "Adadelta", "Ftrl"}:
            warn_of(scope, "sparse-rows")
        elif not keras.sums_repeated_rows_first and kinds & {"Adam", "Adagrad", "RMSprop"}:
            warn_of(scope, "sparse-repeats")
