"""Walks over layers and modules, and finds what there is to train in them."""

from __future__ import annotations

from typing import Any, Iterator

from tfbridge._tf.environment import keras_generation, tf
from tfbridge._tf.variables import is_variable, unique, unwrap


def keras_class_names(instance: Any) -> set[str]:
    """The names of the Keras classes that an object is an instance of, whichever Keras it is."""
    if not keras_generation(instance):
        return set()
    homes = ("tensorflow.", "keras.", "tf_keras.")
    return {base.__name__ for base in type(instance).__mro__ if base.__module__.startswith(homes)}


def is_layer(value: Any) -> bool:
    names = keras_class_names(value)
    return "Layer" in names and "Metric" not in names


def is_module(value: Any) -> bool:
    return isinstance(value, tf.Module) or is_layer(value)


def members(holder: Any) -> Iterator[Any]:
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


def modules_in(root: Any, skip_frozen: bool = False) -> list[Any]:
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


def layers_in(root: Any) -> list[Any]:
    return [module for module in modules_in(root) if is_layer(module)]


def trainable_variables(root: Any) -> list[Any]:
    """What training `root` updates now.

    `root.trainable_variables` is not enough: Keras 3 and `tf.Module` do not see each other's
    variables, and `tf.Module` does not see that a layer is frozen.
    """
    layers = layers_in(root)
    # A weight that a layer lists is that layer's to freeze, whoever else holds it.
    listed = {id(unwrap(weight)) for layer in layers for weight in _own_weights(layer)}
    found = []
    for module in modules_in(root, skip_frozen=True):
        if is_layer(module):
            found.extend(_own_trainable_weights(module))
        found.extend(
            member
            for member in members(module)
            if is_variable(member) and member.trainable and id(unwrap(member)) not in listed
            if not unwrap(member).dtype.is_integer  # Keras 2's own counters claim to be trainable.
        )
    return unique(found)


def _own_trainable_weights(layer: Any) -> list[Any]:
    if keras_generation(layer) == 3:
        return [weight for weight in _own_weights(layer) if weight.trainable]
    return list(layer._trainable_weights)


def _own_weights(layer: Any) -> list[Any]:
    if keras_generation(layer) == 3:
        return [*layer._trainable_variables, *layer._non_trainable_variables]
    return [*layer._trainable_weights, *layer._non_trainable_weights]


def stranded_layers(root: Any) -> list[Any]:
    """Layers that were unfrozen, and are not trained because a layer around them is frozen."""
    reached = set(map(id, modules_in(root, skip_frozen=True)))
    return [
        layer
        for outer in layers_in(root)
        # The parts of an older layer say that they are trainable even if it was made frozen.
        if not outer.trainable
        and ("Model" in keras_class_names(outer) or keras_generation(outer) == 3)
        for layer in layers_in(outer)
        if layer.trainable and id(layer) not in reached and _own_trainable_weights(layer)
    ]


def forget_losses(root: Any) -> None:
    """Drop the terms of earlier calls. A layer does that for its parts; a `tf.Module` does not."""
    if not is_layer(root):
        for layer in layers_in(root):
            layer._clear_losses()


def layer_losses(root: Any) -> list[Any]:
    """The regularizers and `add_loss` terms of the call just made, each once."""
    layers = layers_in(root)
    terms: list[Any] = []
    for layer in layers:
        if keras_generation(layer) == 3:
            terms.extend(layer._losses)
        else:
            # `layer.losses` counts a layer that two branches share twice on 1.15.
            terms.extend(getattr(layer, "_eager_losses", None) or layer._losses)
            terms.extend(regularizer() for regularizer in layer._callable_losses)
    # Keras 3 alone would leave out the regularizers of frozen weights.
    new_style = [layer for layer in layers if keras_generation(layer) == 3]
    for weight in unique(weight for layer in new_style for weight in _own_weights(layer)):
        if getattr(weight, "regularizer", None) is not None:
            terms.append(weight.regularizer(weight))
    return [term for term in terms if tf.is_tensor(term)]
