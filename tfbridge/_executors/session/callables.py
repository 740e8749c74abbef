"""Runs a session's fetches through a callable, which is prepared once rather than at every call."""

from __future__ import annotations

import functools
from typing import Any, Callable, NoReturn, Sequence

import numpy as np

from tfbridge._base.types import Array, Element, Session, Tensor
from tfbridge._executors import inline_policy
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import private, self_tests
from tfbridge._tf.environment import tf


def _prepare(
    session: Session, fetches: Sequence[Element], feeds: Sequence[Tensor], inline: bool
) -> Callable[..., list[Array]]:
    options = private.CallableOptions()
    options.feed.extend(tensor.name for tensor in feeds)
    for fetch in fetches:
        (options.target if isinstance(fetch, tf.Operation) else options.fetch).append(fetch.name)
    if inline:
        options.run_options.inter_op_thread_pool = -1
    return session._make_callable_from_options(options)


def _probe() -> bool:
    with tf.Graph().as_default():
        x = tf.compat.v1.placeholder(tf.float32, [None])
        fetches = [tf.reduce_sum(x), tf.no_op(), x * 2]
        with tf.compat.v1.Session(config=tf.compat.v1.ConfigProto(device_count={"GPU": 0})) as own:
            total, doubled = _prepare(own, fetches, [x], True)(np.arange(6, dtype="float32")[::2])
            is_right = type(total) is np.float32 and total == 6 and doubled.tolist() == [0, 4, 8]
            return bool(is_right and own._do_call(int) == 0)


def why_not_callables() -> str | None:
    return self_tests.why_not(_probe)


def takes_callables(session: Session) -> bool:
    """A remote session checks and caches its calls in other ways."""
    is_local = hasattr(session, "_do_call") and not session.sess_str
    return is_local and why_not_callables() is None


def make_callable(
    session: Session, fetches: Sequence[Element], feeds: Sequence[Tensor], is_small: bool
) -> Callable[..., list[Any]]:
    """A function from arrays of the feeds' dtypes to the values of the tensors among `fetches`."""
    inline = (
        is_small
        and can_run_inline(session)
        and inline_policy.never_waits(ops_needed(fetches, feeds))
    )
    return _with_own_results(_prepare(session, fetches, feeds, inline), fetches)


def inline_callable(session: Session, fetches: Sequence[Element]) -> Callable[[], list[Any]]:
    """The same with no feeds, for ops that the caller knows to need no other thread."""
    return _with_own_results(_prepare(session, fetches, [], True), fetches)


def can_run_inline(session: Session) -> bool:
    """Whether the session's settings and devices let ops run in the calling thread."""
    has_settings = inline_policy.has_thread_settings(session._config)
    return not has_settings and inline_policy.is_cpu_only(session.list_devices())


def _with_own_results(
    call: Callable[..., list[Any]], fetches: Sequence[Element]
) -> Callable[..., list[Any]]:
    if all(fetch.shape.ndims == 0 for fetch in fetches if not isinstance(fetch, tf.Operation)):
        return call
    # Unlike `run`, it can give a view of a variable or a feed.
    return lambda *arrays: [r.copy() if type(r) is np.ndarray else r for r in call(*arrays)]


def call_on_parts(
    session: Session, fetches: Sequence[Element], feeds: Sequence[Tensor], is_small: bool
) -> Callable[[Sequence[Any]], list[Any]]:
    """The same, made at the first call, when the graph's other new ops are in the session too."""
    made: list[Callable[..., list[Any]]] = []

    def call(parts: Sequence[Array]) -> list[Array]:
        if session._closed:
            session.run(fetches)  # For its error.
        if not made:
            made.append(make_callable(session, fetches, feeds, is_small))
        return made[0](*parts)

    return call


def raise_as_run_would(session: Session, error: BaseException) -> NoReturn:
    """With the op that failed, and the lines that built it."""
    session._do_call(functools.partial(_raise, error))
    raise error


def _raise(error: BaseException) -> NoReturn:
    raise error
