"""The fixtures that need TensorFlow. They run each test in each mode that works there."""

import os
import random

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import pytest
import tensorflow as tf

if os.environ.get("TFBRIDGE_TEST_EAGER"):
    tf.compat.v1.enable_eager_execution()

from support import ALL_MODES, KERAS_MODES, mode_context


@pytest.fixture(autouse=True)
def _same_draws_in_every_run():
    """Recent versions of Keras take the seeds of weights and dropout from Python's generator."""
    random.seed(0)
    np.random.seed(0)


@pytest.fixture(params=KERAS_MODES)
def mode(request):
    """Each mode in which Keras works here."""
    with mode_context(request.param):
        yield request.param


@pytest.fixture(params=ALL_MODES)
def any_mode(request):
    """Each mode, for tests that use no Keras."""
    with mode_context(request.param):
        yield request.param


def _loops(mode):
    loops = []

    def make(*args, **kwargs):
        loops.append(tfbridge.LoopSession(*args, mode=mode, **kwargs))
        return loops[-1]

    yield make
    for loop in loops:
        loop.close()


@pytest.fixture
def make_loop(mode):
    """`LoopSession` in the test's mode, closed afterwards."""
    yield from _loops(mode)


@pytest.fixture
def loop(any_mode):
    """A loop without a model."""
    with tfbridge.LoopSession(mode=any_mode) as loop:
        yield loop


@pytest.fixture
def graph():
    """A fresh default graph, for the tests of sessions."""
    with mode_context("session"):
        yield tf.compat.v1.get_default_graph()
