"""Variables, gradients, summaries and checkpoints."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import random
import re
import weakref
from typing import Any, Callable, ClassVar, Hashable, Iterator, NamedTuple, Sequence

import keras
import tensorflow as tf

import tfbridge


class Store:
    """Makes each layer and variable when it is first asked for, and gives the same one after that.

    What has a name goes by that name within the scopes around it. All else goes by its order
    within the innermost scope or block.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._made: dict[Hashable, tuple[str, Any]] = {}
        self._frames: list[tuple[str, Hashable, collections.Counter[str]]] = []
        self._frames.append(("", None, collections.Counter()))

    @contextlib.contextmanager
    def scope(self, name: str | None, default_name: str = "") -> Iterator[None]:
        path, block, _ = self._frames[-1]
        yield from self._within(f"{path}{name or self._numbered(default_name)}/", block)

    @contextlib.contextmanager
    def block(self, label: Hashable) -> Iterator[None]:
        path, outer, _ = self._frames[-1]
        yield from self._within(path, (outer, label))

    def variable(self, name: str, initial_value: Callable[[], Any], **settings: Any) -> tf.Variable:
        whole = self._frames[-1][0] + name
        return self._get(whole, name, lambda: tf.Variable(initial_value(), name=whole, **settings))

    def layer(self, kind: type, *args: Any, name: str | None = None, **settings: Any) -> Any:
        if name is None:
            words = re.sub(r"(?<=[a-zD])(?=[A-Z])", "_", kind.__name__.replace("Fused", ""))
            return self.keep(lambda: kind(*args, **settings), words.lower())
        whole = self._frames[-1][0] + name
        label = re.sub(r"\W", "_", whole)
        return self._get(whole, name, lambda: kind(*args, name=label, **settings))

    def keep(self, make: Callable[[], Any], kind: str = "Variable") -> Any:
        path, block, _ = self._frames[-1]
        return self._unnamed((path, block, self._numbered(kind)), make, kind)

    def unshared(self, make: Callable[[], tf.Variable]) -> tf.Variable:
        """A plain variable goes by its order in the block, since no scope ever shared one."""
        path, block, _ = self._frames[-1]
        counts = next(counts for _, other, counts in self._frames if other == block)
        counts[f"{path}:"] += 1
        return self._unnamed((path, block, counts[f"{path}:"]), make, "Variable")

    def under(self, scope: str | None = None) -> list[Any]:
        """What it has made in the scopes whose names start so."""
        return [made for name, made in self._made.values() if name.startswith(scope or "")]

    def contents(self) -> dict[str, Any]:
        """All that it has made, under names that a checkpoint can have."""
        found: dict[str, Any] = {}
        for name, made in self._made.values():
            key = name.replace("/", ".")
            found[f"{key}.{len(found)}" if key in found else key] = made
        return found

    def name_of(self, variable: Any) -> str:
        """Its name with the scopes in which it was made."""
        for name, made in self._made.values():
            if made is variable:
                return f"{name}:0"
            if any(variable is own for own in getattr(made, "variables", ())):
                return f"{name}/{variable.name}:0"
        return variable.name

    def _unnamed(self, key: Hashable, make: Callable[[], Any], kind: str) -> Any:
        path = self._frames[-1][0]
        if key in self._made:
            return self._made[key][1]
        earlier = sum(
            bool(re.fullmatch(rf"{re.escape(path + kind)}(_\d+)?", name))
            for name, _ in self._made.values()
        )
        return self._get(key, f"{kind}_{earlier}" if earlier else kind, make)

    def _within(self, path: str, block: Hashable) -> Iterator[None]:
        self._frames.append((path, block, collections.Counter()))
        try:
            yield
        finally:
            self._frames.pop()

    def _numbered(self, name: str) -> str:
        counts = self._frames[-1][2]
        counts[name] += 1
        return name if counts[name] == 1 else f"{name}_{counts[name] - 1}"

    def _get(self, key: Hashable, name: str, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            with tf.init_scope():
                self._made[key] = self._frames[-1][0] + name, make()
        return self._made[key][1]


store = Store()


def make_variables(model: Callable[..., Any], *specs: tf.TensorSpec) -> None:
    """Have each layer in `model` make its variables, for such inputs. Nothing is computed."""
    plain_variable = type(tf.Variable(0))

    def make_now(_: Any, **given: Any) -> tf.Variable:
        settings = ("initial_value", "trainable", "name", "dtype", "constraint")
        with tf.init_scope():  # `tf.function` would put off their first values.
            return plain_variable(**{key: given[key] for key in settings})

    def traced(*inputs: tf.Tensor) -> None:
        with tf.variable_creator_scope(make_now):
            model(*inputs)

    tf.function(traced).get_concrete_function(*specs)


def parts_of(model: Any) -> dict[str, Any]:
    """The attributes of an object that hold variables or are optimizers, by name."""
    parts = vars(model).items()
    return {k: v for k, v in parts if isinstance(v, tfbridge.Optimizer) or _variables_in(v)}


def _variables_in(holders: Any) -> list[Any]:
    found = []
    for holder in tf.nest.flatten(holders):
        if isinstance(holder, tf.Variable):
            found.append(holder)
        elif isinstance(holder, keras.Layer):
            found += holder.weights
        elif isinstance(holder, tf.Module):
            found += _variables_in(list(vars(holder).values()))
    return found


def all_variables(*holders: Any) -> list[Any]:
    """Those of these variables, layers and models, which may be in lists and dicts."""
    kinds = tf.Variable, tf.Module, keras.Layer, tfbridge.Optimizer, list, tuple, dict
    parts = [each if isinstance(each, kinds) else list(parts_of(each).values()) for each in holders]
    return list({id(variable): variable for variable in _variables_in(parts)}.values())


def trainable_variables(*holders: Any) -> list[Any]:
    return [variable for variable in all_variables(*holders) if variable.trainable]


def regularized(variable: tf.Variable, regularizer: Any) -> tf.Variable:
    """For `regularization_losses`, which finds it where Keras's weights have theirs."""
    variable.regularizer = regularizer
    return variable


def regularization_losses(*holders: Any) -> list[tf.Tensor]:
    weights = [each for each in all_variables(*holders) if getattr(each, "regularizer", None)]
    return [weight.regularizer(weight) for weight in weights]


def added_to(losses: list[tf.Tensor], loss: tf.Tensor) -> tf.Tensor:
    losses.append(loss)
    return loss


def gradients_and_variables(step: Any, loss: tf.Tensor, variables: Sequence[Any]) -> list[Any]:
    """The pairs that an optimizer's `apply_gradients` takes."""
    gradients = step.gradients(loss, list(variables), unconnected="zero", sparse=True)
    return list(zip(gradients, variables))


def with_rate(optimizer: Any, rate: tf.Tensor) -> Any:
    """Give the optimizer the rate for this step."""
    optimizer.learning_rate.assign(tf.cast(rate, tf.float32))
    return optimizer


def to_numpy(values: Any) -> Any:
    return tf.nest.map_structure(lambda value: value.numpy(), values)


class Checkpoints:
    """Saves and restores what a loop tracks, and `own`. Of its files, the newest stay."""

    _all: ClassVar[weakref.WeakSet[Checkpoints]] = weakref.WeakSet()

    def __init__(self, loop: tfbridge.LoopSession, max_to_keep: int | None = 5, **own: Any) -> None:
        self._loop, self._most, self._own = loop, max_to_keep, own
        self.last_checkpoints: list[str] = []
        self._all.add(self)
        self._track()

    def _track(self) -> None:
        """A loop will not save while it trains what it does not track, unless that was replaced."""
        for each in (*self._all, self):
            each._loop.track(**each._own)

    def save(self, path: str, global_step: Any = None) -> str:
        """It also lists the file, for `tf.train.latest_checkpoint`."""
        path = os.fspath(path) + ("" if global_step is None else f"-{int(global_step)}")
        folder = os.path.dirname(path) or "."
        os.makedirs(folder, exist_ok=True)
        self._track()
        self._loop.save(path)
        self.last_checkpoints = [*(each for each in self.last_checkpoints if each != path), path]
        while self._most and len(self.last_checkpoints) > self._most:
            with contextlib.suppress(FileNotFoundError):
                os.remove(self.last_checkpoints.pop(0))
        nearby = (os.path.relpath(each, folder) for each in self.last_checkpoints)
        names = [json.dumps(name, ensure_ascii=False) for name in nearby]
        with open(os.path.join(folder, "checkpoint"), "w", encoding="utf-8") as listing:
            listing.write(f"model_checkpoint_path: {names[-1]}\n")
            listing.writelines(f"all_model_checkpoint_paths: {name}\n" for name in names)
        return path

    def restore(self, path: str, names: dict[str, str] | None = None) -> None:
        """As with a Saver, the file may have more than the loop tracks, but not less.

        `names` is for an old file whose variables `LoopSession.restore` cannot tell apart.
        """
        self._track()
        left = self._loop.restore(path, partial=True, names=names).left
        missing = [line for line in left if line.startswith(("Not in the file", "Does not fit"))]
        if missing:
            raise ValueError(f"{path} does not fit this model. {'. '.join(missing)}.")


class PartialCheckpoints(Checkpoints):
    """Saves and restores only `own`, without the state of any optimizer."""

    def __init__(self, max_to_keep: int | None = 5, **own: Any) -> None:
        super().__init__(tfbridge.LoopSession(), max_to_keep, **_without_optimizers(own))


def _without_optimizers(parts: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _without_optimizers(part) if isinstance(part, dict) else part
        for name, part in parts.items()
        if not isinstance(part, tfbridge.Optimizer)
    }


def checkpoint_exists(checkpoint_prefix: str) -> bool:
    """Whether there is one of tfbridge's at this path, or one of a Saver's."""
    return any(os.path.isfile(f"{checkpoint_prefix}{suffix}") for suffix in ("", ".index"))


def set_seed(seed: int) -> None:
    """Keras's initializers take their seeds from Python's generator, and not from TensorFlow's."""
    tf.random.set_seed(seed)
    random.seed(seed)


def _summary(value: tf.Tensor, into: list[tf.Tensor] | None) -> tf.Tensor:
    if into is not None:
        into.append(value)
    return value


def _tag(name: str) -> str:
    return "/".join(filter(None, [tf.get_current_name_scope(), name]))


def scalar_summary(name: str, tensor: Any, into: list[tf.Tensor] | None = None) -> tf.Tensor:
    """A summary for `write_summary`. It is also added to the list `into`."""
    return _summary(tf.raw_ops.ScalarSummary(tags=_tag(name), values=tensor), into)


def histogram_summary(name: str, values: Any, into: list[tf.Tensor] | None = None) -> tf.Tensor:
    return _summary(tf.raw_ops.HistogramSummary(tag=_tag(name), values=values), into)


@tf.function
def _encoded_images(tag: str, images: Any, most: int) -> tf.Tensor:
    return tf.raw_ops.ImageSummary(tag=tag, tensor=images, max_images=most)


def image_summary(
    name: str, tensor: Any, max_outputs: int = 3, into: list[tf.Tensor] | None = None
) -> tf.Tensor:
    tensor = tf.convert_to_tensor(tensor)
    # The op runs only in a graph, and an eager step would call a plain `tf.function` eagerly.
    encode = _encoded_images.get_concrete_function(_tag(name), tensor, max_outputs)
    return _summary(encode(images=tensor), into)


class Summary:
    """Numbers for `write_summary` that were not computed in a step."""

    class Value(NamedTuple):
        tag: str
        simple_value: float

    class _Values(list[Any]):
        def add(self, tag: str, simple_value: float) -> None:
            self.append(Summary.Value(tag, simple_value))

    def __init__(self, value: Sequence[Summary.Value] = ()) -> None:
        self.value = self._Values(value)


def write_summary(writer: Any, summaries: Any, step: Any) -> None:
    """Write what a step returned: one summary, or a list of them."""
    if hasattr(summaries, "value"):
        summaries = [scalar_summary(tag, float(number)) for tag, number in summaries.value]
    with writer.as_default():
        for summary in tf.nest.flatten(summaries):
            tf.summary.experimental.write_raw_pb(summary, step=int(step))
    writer.flush()
