"""The table of known differences between versions, and the checks that warn of them."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence

from tfbridge._adapters.layers import keras_class_names, stranded_layers
from tfbridge._adapters.logits import logits_of
from tfbridge._adapters.scope import Scope
from tfbridge._environment import keras_generation, tf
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
        "The loop's loss object is given such an output.",
    ),
    "masked-loss": Difference(
        "A Keras loss class on a masked output",
        "1.15 and 2.4 count the padded positions; 2.15 and later leave them out.",
        "Give the loss by name or as a function, which leaves them out everywhere.",
        "The loop's loss object is given such an output.",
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
        "The loop's loss object is given such an output on Keras 3.",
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
        "A layer uses `hard_sigmoid`. TF2's default cannot be told from an explicit `sigmoid`, "
        "so it is quiet.",
    ),
    "frozen-batchnorm": Difference(
        "A frozen `BatchNormalization` in a training step",
        "1.15 normalizes with the batch's statistics, TF2 with the moving ones.",
        "Use `tf.compat.v2.keras.layers.BatchNormalization` on 1.15, or call the frozen part "
        "with `training=False`.",
        "A training step reaches such a layer, other than `compat.v2`'s on 1.15.",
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
        "A layer of Keras 3 has an `L1L2` whose factors are both 0.",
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
        "A function as a Keras optimizer's learning rate",
        "The optimizers of Keras 2.11 to 2.15 and tf-keras call it once, when they are made.",
        "Use a `tfbridge.Optimizer`, a schedule or `loop.learning_rate`.",
        "Never: those optimizers keep no trace of the function.",
    ),
    "lr-argument": Difference(
        "An optimizer's `lr=`",
        "1.15 and 2.4 honour it, 2.15 ignores it with a log line and Keras 3 refuses it.",
        "Write `learning_rate=`.",
        "Never: the optimizer keeps no trace of it.",
    ),
    "randomness": Difference(
        "Initializers and dropout",
        "The same seed gives other weights and masks on each version.",
        "Set the weights from NumPy, and use `tf.random.stateless_uniform` for masks.",
        "Never: every model has it.",
    ),
}


def _warn(scope: Scope, key: str) -> None:
    row = DIFFERENCES[key]
    message = f"[{key}] {row.subject} differs between versions. {row.differs} {row.remedy}"
    scope.warn_once(key, message, VersionDifferenceWarning)


def _function_name(value: Any) -> str:
    """The name of one of Keras's own functions; else empty."""
    homes = ("tensorflow.", "keras.", "tf_keras.")
    module = str(getattr(value, "__module__", ""))
    return str(getattr(value, "__name__", "")) if module.startswith(homes) else ""


def check_reached(scope: Scope, objects: Iterable[Any], names: set[str], training: bool) -> None:
    """Check the Keras objects that a step can reach, and the attribute names in its code."""
    if "losses" in names and names & {"cosine_similarity", "CosineSimilarity", "cosine_proximity"}:
        _warn(scope, "cosine-sign")
    for value in objects:
        kinds = keras_class_names(value)
        is_function = _function_name(value) == "cosine_similarity" and "losses" in value.__module__
        if is_function or {"Loss", "CosineSimilarity"} <= kinds:
            _warn(scope, "cosine-sign")
        elif "Huber" in kinds and value.reduction in ("sum", "none", None):
            _warn(scope, "huber-sum")
        elif "Layer" in kinds:
            _check_layer(scope, value, kinds, training)


def _check_layer(scope: Scope, layer: Any, kinds: set[str], training: bool) -> None:
    state, generation = vars(layer), keras_generation(layer)
    if any(_function_name(value) == "hard_sigmoid" for value in state.values()):
        _warn(scope, "hard-sigmoid")
    is_frozen = "BatchNormalization" in kinds and not layer.trainable
    if training and is_frozen and not (generation == 1 and layer._USE_V2_BEHAVIOR):
        _warn(scope, "frozen-batchnorm")
    if generation == 3 and any(
        "L1L2" in keras_class_names(value) and not (value.l1 or value.l2)
        for value in state.values()
    ):
        _warn(scope, "l1-l2-defaults")


def check_targets(scope: Scope, targets: Sequence[Any], variables: Sequence[Any]) -> None:
    trained = set(map(id, variables))  # Another target may be that very layer.
    for layer in (layer for target in targets for layer in stranded_layers(target)):
        if not trained.issuperset(map(id, layer.trainable_weights)):
            _warn(scope, "frozen-parent")


def check_loss_call(scope: Scope, loss: Any, prediction: Any, mask: Any) -> None:
    if getattr(loss, "_fn_kwargs", {}).get("from_logits") and any(
        logits_of(prediction, activation) is not None for activation in ("Softmax", "Sigmoid")
    ):
        _warn(scope, "logits-twice")
    if mask is not None:
        _warn(scope, "masked-loss")
    if keras_generation(loss) == 3 and prediction.dtype == tf.float64 and loss.dtype != "float64":
        _warn(scope, "float64-loss")


def check_update(scope: Scope, optimizer: Any, gradients: Sequence[Any]) -> None:
    kinds = keras_class_names(optimizer)
    if not kinds:
        return
    state, generation = vars(optimizer), keras_generation(optimizer)
    has_momentum = bool(state.get("_momentum") is True or state.get("momentum"))
    if "RMSprop" in kinds and not has_momentum:
        _warn(scope, "rmsprop-epsilon")
    if "Nadam" in kinds:
        _warn(scope, "nadam-schedule")
    elif state.get("_initial_decay"):  # Nadam keeps its schedule's pace there.
        _warn(scope, "optimizer-decay")
    if generation == 1 and "Adagrad" in kinds and not state.get("_initial_accumulator_value"):
        _warn(scope, "adagrad-start")
    if any(isinstance(gradient, tf.IndexedSlices) for gradient in gradients):
        if has_momentum or kinds & {"Adamax", "Adadelta", "Ftrl"}:
            _warn(scope, "sparse-rows")
        elif generation == 3 and kinds & {"Adam", "Adagrad", "RMSprop"}:
            _warn(scope, "sparse-repeats")
