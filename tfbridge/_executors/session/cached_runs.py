"""`Session.run` for fetches and feeds that have been seen before. The unusual is left to `run`."""

from __future__ import annotations

from typing import Any, Callable, Hashable, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.cache import BoundedDict
from tfbridge._base.types import Array, Data, Element, FeedDict, Fetches, Session, Tensor
from tfbridge._executors import inline_policy
from tfbridge._executors.session import callables
from tfbridge._graph.feeds import changed_by_cast
from tfbridge._graph.graph_copy import fetch_mapper
from tfbridge._graph.run_order import RunOrder
from tfbridge._graph.walk import ops_needed
from tfbridge._tf.environment import tf

NOT_RUN: Any = object()
_MOST_PLANS = 256
_MOST_SHAPES = 1024
_PLAIN = (float, int, bool, list, tuple, np.generic, np.ndarray)


class _Feed:
    def __init__(self, tensor: Tensor) -> None:
        self.dtype = np.dtype(tensor.dtype.as_numpy_dtype)
        self.accepted: set[tuple[int, ...]] = set()
        self._shape = tensor.shape

    def converted(self, value: Data) -> Array:
        """The array that `run` would feed; None where it would raise, or might."""
        if not isinstance(value, _PLAIN):
            return None
        try:
            array = np.asarray(value, self.dtype)
        except (TypeError, ValueError, OverflowError, NotImplementedError):
            return None
        if changed_by_cast(value, self.dtype) is not None or (
            type(value) is int and array != value
        ):
            return None
        if array.shape not in self.accepted:
            if not self._shape.is_compatible_with(array.shape):
                return None
            if len(self.accepted) < _MOST_SHAPES:
                self.accepted.add(array.shape)
        return array


class CachedRun:
    """One combination of fetches and feeds."""

    def __init__(
        self, session: Session, order: RunOrder | None, fetches: Fetches, keys: Sequence[Element]
    ) -> None:
        graph, self._session, self._order = session.graph, session, order
        # The caller may go on to change its lists and dicts.
        given, fetches = fetches, nest.map_leaves(lambda fetch: fetch, fetches)
        self._kept = fetches, keys  # So that their ids stay their own.
        self._mapper = fetch_mapper(graph, fetches)
        self._fetches = self._mapper.unique_fetches()
        self._tensors = [graph.as_graph_element(key, allow_operation=False) for key in keys]
        fetched = [fetch for fetch in self._fetches if not isinstance(fetch, tf.Operation)]
        tensors = [*fetched, *self._tensors]
        self.is_usual = (
            bool(self._fetches)
            and _key_of(fetches) == _key_of(given)  # A subclass of a container is not copied.
            and len(set(map(id, tensors))) == len(tensors)
            and all(graph.is_feedable(tensor) for tensor in self._tensors)
            and all(graph.is_fetchable(getattr(f, "op", f)) for f in self._fetches)
            and all(t.dtype.is_numpy_compatible and not t.dtype.is_quantized for t in tensors)
            and all(tensor.dtype != tf.string for tensor in self._tensors)
            and not any(tensor.op.type.startswith("GetSessionHandle") for tensor in fetched)
        )
        self._feeds = list(map(_Feed, self._tensors)) if self.is_usual else []
        self._call: Callable[..., list[Any]] | None = None
        self._gaps = [i for i, f in enumerate(self._fetches) if isinstance(f, tf.Operation)]
        self._build = self._mapper.build_results
        if type(fetches) in (list, tuple) and list(map(id, fetches)) == list(
            map(id, self._fetches)
        ):
            self._build = type(fetches)

    def run(self, feed_dict: FeedDict) -> Data:
        """The results, or `NOT_RUN` for a value that `Session.run` has to judge."""
        arrays = []
        for feed, value in zip(self._feeds, feed_dict.values() if feed_dict else ()):
            is_ready = type(value) is np.ndarray and value.dtype is feed.dtype
            if not (is_ready and value.shape in feed.accepted):
                value = feed.converted(value)
                if value is None:
                    return NOT_RUN
            arrays.append(value)
        try:
            results = (self._call or self._prepare(arrays))(*arrays)
        except tf.errors.OpError as error:
            callables.raise_as_run_would(self._session, error)
        for position in self._gaps:
            results.insert(position, None)
        return self._build(results)

    def _prepare(self, arrays: Sequence[Array]) -> Callable[..., list[Any]]:
        ordered = self._order and self._order.ordered(self._fetches, self._tensors)
        fetches = ordered or self._fetches
        is_small = inline_policy.is_small(ops_needed(fetches, self._tensors), arrays)
        self._call = callables.make_callable(self._session, fetches, self._tensors, is_small)
        return self._call


def _key_of(fetches: Fetches) -> Hashable:
    if isinstance(fetches, dict):
        return (type(fetches), *((key, _key_of(item)) for key, item in fetches.items()))
    if isinstance(fetches, (list, tuple)):
        return (type(fetches), *map(_key_of, fetches))
    if isinstance(fetches, str):
        return fetches
    if isinstance(fetches, (tf.Tensor, tf.Operation, tf.Variable, tf.SparseTensor)):
        return id(fetches)
    raise TypeError


class CachedRuns:
    def __init__(self, session: Session, order: RunOrder | None = None) -> None:
        """Without `order`, the fetches run in whatever order the session gives them."""
        self._session, self._order = session, order
        self._plans: dict[Hashable, CachedRun] = BoundedDict(_MOST_PLANS)

    def find(self, fetches: Fetches, feed_dict: FeedDict, add: bool) -> CachedRun | None:
        """What runs these fetches and feeds; None if they are unusual, or new and not to `add`."""
        feed_dict = {} if feed_dict is None else feed_dict
        if not isinstance(feed_dict, dict) or self._session._closed:
            return None
        # For elements in no nesting this is `_key_of`, without a Python call for each.
        kind = type(fetches)
        flat = (kind, *map(id, fetches)) if kind is list or kind is tuple else id(fetches)
        plan = self._plans.get((flat, *map(id, feed_dict)))
        if plan is None:
            try:
                key = _key_of(fetches), *map(_key_of, feed_dict)
                plan = self._plans.get(key)
                if plan is None and add:
                    plan = CachedRun(self._session, self._order, fetches, list(feed_dict))
                    self._plans[key] = plan
            except (
                TypeError,
                ValueError,
                KeyError,
            ):  # The session takes it, or says what is wrong.
                return None
        return plan if plan is not None and plan.is_usual else None

    def run(self, fetches: Fetches, feed_dict: FeedDict) -> Data:
        """The results, or `NOT_RUN`."""
        plan = self.find(fetches, feed_dict, add=True)
        return NOT_RUN if plan is None else plan.run(feed_dict)
