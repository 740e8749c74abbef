"""Walks over layers and modules, and finds what there is to train in them."""

from __future__ import annotations

from typing import Any, Iterator

from tfbridge._base.types import Layer, Model, Tensor, Variable
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_class_names as keras_class_names
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.variables import is_variable, unique, unwrap


def is_layer(value: object) -> bool:
    names = keras_class_names(value)
    return "Layer" in names and "Metric" not in names


def is_module(value: object) -> bool:
    return isinstance(value, tf.Module) or is_layer(value)


def members(holder: object) -> Iterator[Any]:
    """The variables, layers and modules among an object's attributes and their containers."""
    pending, seen = list(vars(holder).values())[::-1], set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            pending.extend(list(value.values())[::-1])
        elif isinstance(value, (list, tuple)):
            pending.extend(list(value)[::-1])
        elif is_variable(value) or is_module(value):
            yield value


def modules_in(root: Model, skip_frozen: bool = False) -> list[Layer]:
    """`root` and every layer and module below it, each once, parents first."""
    found: dict[int, Any] = {}
    pending = [root] if is_module(root) else []
    while pending:
        module = pending.pop()
        if id(module) in found or (skip_frozen and is_layer(module) and not module.trainable):
            continue
        found[id(module)] = module
        pending.extend([member for member in members(module) if is_module(member)][::-1])
    return list(found.values())


def layers_in(root: Model) -> list[Layer]:
    return [module for module in modules_in(root) if is_layer(module)]


def trainable_variables(root: Model) -> list[Variable]:
    """What training `root` updates now.

    `root.trainable_variables` is not enough: Keras 3 and `tf.Module` do not see each other's
    variables, and `tf.Module` does not see that a layer is frozen.
    """
    layers = layers_in(root)
    # A weight that a layer lists is that layer's to freeze, whoever else holds it.
    listed = {
        id(unwrap(weight)) for layer in layers for weight in keras_of(layer).own_weights(layer)
    }
    # Before Keras 3, the state of a stateful recurrent layer claims to be trainable.
    recurrent = [layer for layer in layers if "RNN" in keras_class_names(layer)]
    listed.update(id(state) for layer in recurrent for state in tf.nest.flatten(layer.states))
    found = []
    for module in modules_in(root, skip_frozen=True):
        if is_layer(module):
            found.extend(keras_of(module).own_trainable_weights(module))
        found.extend(
            member
            for member in members(module)
            if is_variable(member) and member.trainable and id(unwrap(member)) not in listed
            if not unwrap(member).dtype.is_integer  # Keras 2's own counters claim to be trainable.
        )
    return unique(found)


def stranded_layers(root: Model) -> list[Layer]:
    """Layers that were unfrozen, and are not trained because a layer around them is frozen."""
    reached = set(map(id, modules_in(root, skip_frozen=True)))
    return [
        layer
        for outer in layers_in(root)
        # The parts of an older layer say that they are trainable even if it was made frozen.
        if not outer.trainable
        and ("Model" in keras_class_names(outer) or keras_of(outer).freezes_parts)
        for layer in layers_in(outer)
        if layer.trainable
        and id(layer) not in reached
        and keras_of(layer).own_trainable_weights(layer)
    ]


def forget_losses(root: Model) -> None:
    """Drop the terms of earlier calls. A layer does that for its parts; a `tf.Module` does not."""
    if not is_layer(root):
        for layer in layers_in(root):
            layer._clear_losses()


def layer_losses(root: Model) -> list[Tensor]:
    """The regularizers and `add_loss` terms of the call just made, each once."""
    layers = layers_in(root)
    terms = [term for layer in layers for term in keras_of(layer).own_losses(layer)]
    weights = unique(w for layer in layers for w in keras_of(layer).regularized_weights(layer))
    terms.extend(weight.regularizer(weight) for weight in weights)
    return [term for term in terms if tf.is_tensor(term)]
