"""The members of a `tf.Session`, with which 1.x code can be handed a loop as its session."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Mapping, Sequence, TypeVar

from tfbridge._base.types import Data, Fetches, Graph, Proto, Tensor
from tfbridge._steps.runner import refuse_inside_a_step
from tfbridge._tf.environment import tf
from tfbridge._tracing.executor import Executor
from tfbridge.errors import BatchError

_Loop = TypeVar("_Loop", bound="SessionMembers")


class SessionMembers:
    """The base of `LoopSession`. Having one also lets it gain TensorFlow's session interface."""

    _executor: Executor

    def run(
        self,
        fetches: Fetches,
        feed_dict: Mapping[Any, Data] | None = None,
        options: Proto = None,
        run_metadata: Proto = None,
    ) -> Data:
        """Do what `Session.run` does, with no initializer needed. It reads eager values too.

        Args:
            fetches: Tensors, ops and variables, alone or in lists, tuples and dicts.
            feed_dict: A value for each placeholder.
            options: A `RunOptions`.
            run_metadata: A `RunMetadata` to fill.

        Example:
            >>> with tf.Graph().as_default(), LoopSession() as loop:
            ...     x = tf.compat.v1.placeholder(tf.float32, ())
            ...     float(loop.run(x * tf.Variable(2.0), {x: 3}))
            6.0
        """
        refuse_inside_a_step("loop.run", "Use the tensor itself there.")
        self._executor.check_open()
        if options is None and run_metadata is None:
            return self._executor.run(fetches, feed_dict)
        return self._executor.run(fetches, feed_dict, options=options, run_metadata=run_metadata)

    @property
    def graph(self) -> Graph:
        """The graph that `run` runs."""
        return self._executor.graph

    @property
    def graph_def(self) -> Proto:
        """That graph as a `GraphDef`, with its shapes."""
        return self.graph.as_graph_def(add_shapes=True)

    @property
    def sess_str(self) -> str:
        """The session's target, which is empty for a local one."""
        return self._executor.graph_runner().sess_str

    @contextlib.contextmanager
    def as_default(self: _Loop) -> Iterator[_Loop]:
        """Make `Tensor.eval()` and `op.run()` use this loop. The block does not close it.

        Example:
            >>> with tf.Graph().as_default(), LoopSession().as_default():
            ...     int(tf.constant(2).eval())
            2
        """
        self._executor.check_open()
        # With eager execution on, `Saver` and the like ignore the session that they are given.
        graph = self.graph.as_default() if tf.executing_eagerly() else contextlib.nullcontext()
        with graph, tf.compat.v1.Session.as_default(self):
            yield self

    def make_callable(
        self,
        fetches: Fetches,
        feed_list: Sequence[Tensor] | None = None,
        accept_options: bool = False,
    ) -> Callable[..., Data]:
        """Make a function that runs some fetches.

        Args:
            fetches: What to run, as for `run`.
            feed_list: The placeholders that the function's arguments are fed to.
            accept_options: Whether the function takes `options` and `run_metadata`.

        Example:
            >>> with tf.Graph().as_default(), LoopSession() as loop:
            ...     x = tf.compat.v1.placeholder(tf.int32, ())
            ...     int(loop.make_callable(x + 1, [x])(2))
            3
        """
        keys = list(feed_list or ())

        def call(*values: Data, **options: Proto) -> Data:
            if accept_options and feed_list is None:
                return self.run(fetches, None, *values, **options)
            if len(values) != len(keys):
                raise BatchError(f"Give one value for each of {keys}; got {len(values)}.")
            return self.run(fetches, dict(zip(keys, values)), **options)

        return call

    def list_devices(self) -> list[Proto]:
        """List the devices that `run` can use.

        Example:
            >>> with tf.Graph().as_default(), LoopSession() as loop:
            ...     loop.list_devices()[0].device_type
            'CPU'
        """
        return self._executor.graph_runner().list_devices()

    def partial_run_setup(self, fetches: Fetches, feeds: Fetches = None) -> str:
        """Start a run that is fed and fetched in parts. It needs a session.

        Args:
            fetches: All that will be fetched.
            feeds: All the placeholders that will be fed.

        Returns:
            The handle to give to `partial_run`.

        Example:
            >>> with tf.Graph().as_default(), LoopSession() as loop:
            ...     handle = loop.partial_run_setup([tf.constant(1)])
        """
        return self._executor.graph_runner(initialized=True).partial_run_setup(fetches, feeds)

    def partial_run(self, handle: str, fetches: Fetches, feed_dict: Data = None) -> Data:
        """Go on with a run that `partial_run_setup` started.

        Args:
            handle: What that returned.
            fetches: The part to fetch now.
            feed_dict: The values to feed now.

        Example:
            >>> with tf.Graph().as_default(), LoopSession() as loop:
            ...     x = tf.compat.v1.placeholder(tf.int32, ())
            ...     y = x + 1
            ...     int(loop.partial_run(loop.partial_run_setup([y], [x]), y, {x: 2}))
            3
        """
        return self._executor.graph_runner().partial_run(handle, fetches, feed_dict)

    def _make_callable_from_options(self, options: Proto) -> Callable[..., Data]:
        """What graph-mode Keras asks of its session."""
        return self._executor.graph_runner(initialized=True)._make_callable_from_options(options)
