"""The rest of `Session`'s interface, so that 1.x code can be handed a loop in place of one."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Sequence

from tfbridge._tf.environment import tf
from tfbridge._tracing.executor import Executor
from tfbridge.errors import BatchError


class SessionCalls:
    _executor: Executor
    run: Callable[..., Any]

    @property
    def graph(self) -> Any:
        """The graph that `run` runs."""
        return self._executor.graph

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def(add_shapes=True)

    @property
    def sess_str(self) -> Any:
        return self._executor.graph_runner().sess_str

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Any]:
        """Make `Tensor.eval()` and `op.run()` use this loop. The block does not close it."""
        self._executor.check_open()
        # With eager execution on, `Saver` and the like ignore the session that they are given.
        graph = self.graph.as_default() if tf.executing_eagerly() else contextlib.nullcontext()
        with graph, tf.compat.v1.Session.as_default(self):
            yield self

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function that runs `fetches`, given a value for each item of `feed_list`."""
        keys = list(feed_list or ())

        def call(*values: Any, **options: Any) -> Any:
            if accept_options and feed_list is None:
                return self.run(fetches, None, *values, **options)
            if len(values) != len(keys):
                raise BatchError(f"Give one value for each of {keys}; got {len(values)}.")
            return self.run(fetches, dict(zip(keys, values)), **options)

        return call

    def list_devices(self) -> Any:
        return self._executor.graph_runner().list_devices()

    def partial_run_setup(self, fetches: Any, feeds: Any = None) -> Any:
        return self._executor.graph_runner(initialized=True).partial_run_setup(fetches, feeds)

    def partial_run(self, handle: Any, fetches: Any, feed_dict: Any = None) -> Any:
        return self._executor.graph_runner().partial_run(handle, fetches, feed_dict)

    def _make_callable_from_options(self, options: Any) -> Any:
        """What graph-mode Keras asks of its session."""
        return self._executor.graph_runner(initialized=True)._make_callable_from_options(options)
