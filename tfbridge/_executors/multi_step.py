"""Runs a traced step on several batches of one shape, in one call."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from tfbridge._base.types import Array, ConcreteFunction, Tensor, TensorSpec
from tfbridge._tf.environment import tf
from tfbridge._tf.variables import new_variable


class MultiStep:
    """A concrete function of the step's inputs, each with one more axis in front."""

    def __init__(self, step: ConcreteFunction, specs: Sequence[TensorSpec], **options: Any) -> None:
        # How many of this call's steps are done, for when one of them fails.
        self.done = new_variable(lambda: tf.zeros((), tf.int64), "steps_done", local=True)
        self.specs = [tf.TensorSpec([None, *spec.shape.as_list()], spec.dtype) for spec in specs]
        # XLA cannot join rows, and needs no help: there a shape never depends on the values.
        self._is_even = [bool(options) or o.shape.is_fully_defined() for o in step.outputs]

        def traced(*stacks: Tensor) -> list[Tensor]:
            return self._loop(step, stacks)

        self._function = tf.function(traced, self.specs, autograph=False, **options)
        self.concrete = self._function.get_concrete_function()

    def _loop(self, step: ConcreteFunction, stacks: Sequence[Tensor]) -> list[Tensor]:
        count = tf.shape(stacks[0])[0]
        arrays = []
        for output, is_even in zip(step.outputs, self._is_even):
            arrays.append(tf.TensorArray(output.dtype, count, infer_shape=is_even))
            if not is_even:
                arrays.append(tf.TensorArray(tf.int32, count))

        def body(index: Tensor, arrays: Sequence[Any]) -> Any:
            results = step(*[tf.gather(stack, index) for stack in stacks])
            with tf.control_dependencies(results):
                counted = self.done.assign_add(1, read_value=False)
            rows = []
            for result, is_even in zip(results, self._is_even):
                rows += [result] if is_even else [tf.reshape(result, [-1]), tf.shape(result)]
            with tf.control_dependencies([counted]):
                return index + 1, [array.write(index, row) for array, row in zip(arrays, rows)]

        self.done.assign(0, read_value=False)
        _, arrays = tf.while_loop(lambda i, _: i < count, body, (0, arrays), parallel_iterations=1)
        filled, results = iter(arrays), []
        for is_even in self._is_even:
            first = next(filled)
            results += [first.stack()] if is_even else [first.concat(), next(filled).stack()]
        return results

    def split(self, results: Sequence[Array]) -> Iterator[Sequence[Any]]:
        """Each step's results in turn."""
        given, columns = iter(results), []
        for is_even in self._is_even:
            column = next(given)
            if not is_even:
                shapes = next(given)
                pieces = np.split(column, np.cumsum(shapes.prod(1))[:-1])
                column = [piece.reshape(shape)[()] for piece, shape in zip(pieces, shapes)]
            columns.append(column)
        return zip(*columns)
