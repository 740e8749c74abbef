"""What a loop builds must also run where variables are not on the first CPU."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels as registry

import tfbridge
from tfbridge._executors.traced import TracedFunction
from tfbridge._losses.loss_functions import LOSSES
from tfbridge._losses.metrics import METRICS
from tfbridge._optimizers import kernels
from tfbridge._optimizers.update_rules import RULES

from support import EAGER, TF1, close_to, layers, mode_context, model_of, run_python

VARIANTS = [
    *((name, {}) for name in RULES),
    ("sgd", {"momentum": 0.5}),
    ("sgd", {"momentum": 0.5, "nesterov": True}),
    ("adam", {"amsgrad": True, "clipnorm": 1.0, "clipvalue": 1.0}),
    ("rmsprop", {"centered": True, "global_clipnorm": 1.0}),
    ("rmsprop", {"momentum": 0.5}),
    ("rmsprop", {"momentum": 0.5, "centered": True}),
    ("ftrl", {"l1_regularization_strength": 0.5, "l2_regularization_strength": 0.1}),
    ("ftrl", {"l2_shrinkage_regularization_strength": 0.1}),
]


@pytest.fixture
def loop():
    with mode_context("function" if EAGER else "session"), tfbridge.LoopSession() as loop:
        yield loop


def update_with_every_variant(loop, steps):
    """Each variant trains a dense variable and a sparse one. Gives their values."""
    start = np.arange(6, dtype="float32").reshape(3, 2) - 2
    optimizers = [tfbridge.Optimizer(name, 0.1, **options) for name, options in VARIANTS]
    pairs = [
        [tf.compat.v1.Variable(start, use_resource=True) for _ in range(2)] for _ in optimizers
    ]

    @loop.step
    def update(step, rows):
        for optimizer, (dense, table) in zip(optimizers, pairs):
            loss = tf.reduce_sum(tf.square(dense)) + tf.reduce_sum(tf.gather(table, rows) ** 2)
            step.minimize(loss, optimizer, [dense, table])

    for rows in ([0, 0, 2], [1, 2, 2])[:steps]:
        update.train(np.array(rows))
    return loop.run(pairs)


def test_the_formulas_give_what_the_kernels_give(loop, monkeypatch):
    monkeypatch.setattr(kernels, "is_missing_on_gpu", lambda op: False)
    with tf.device("/CPU:0"):
        expected = update_with_every_variant(loop, 2)
    monkeypatch.setattr(kernels, "is_missing_on_gpu", lambda op: True)
    assert np.array(update_with_every_variant(loop, 2)) == close_to(expected, abs=1e-5)


def runs_on_a_gpu(op):
    """Whether a GPU kernel is registered for this op with its dtypes."""
    return any(
        kernel.device_type in ("GPU", "DEFAULT")
        and all(
            op.node_def.attr[limit.name].type in limit.allowed_values.list.type
            for limit in kernel.constraint
        )
        for kernel in registry.get_registered_kernels_for_op(op.type).kernel
    )


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="This build has no GPU kernels")
def test_every_op_that_we_emit_can_run_beside_a_gpu(loop, monkeypatch):
    ops, trace = [], TracedFunction.__init__

    def collect(self, *args, **kwargs):
        trace(self, *args, **kwargs)
        ops.extend(self.concrete.graph.get_operations())

    monkeypatch.setattr(TracedFunction, "__init__", collect)
    update_with_every_variant(loop, 1)
    ids, labels = np.array([[0], [1]]), np.eye(2, dtype="float32")
    for sparse in (False, True):
        names = [name for name in LOSSES if name.startswith("sparse") == sparse]
        metrics = [name for name in METRICS if name.startswith("sparse") == sparse]
        stem = model_of(layers.Embedding(2, 2), layers.Flatten(), layers.Softmax(), dtype="int32")
        model = tf.keras.Model(stem.input, [layers.Lambda(tf.identity)(stem.output) for _ in names])
        each = [metrics] + [[]] * (len(names) - 1) if names[1:] else metrics
        y = tuple([ids if sparse else labels] * len(names))
        options = {"metrics": each, "clip_norm": 1.0, "nonfinite": "skip"}
        with tfbridge.LoopSession(model, names, "adam", **options) as whole:
            list(whole.train((ids, y), batch_size=1, accumulate=2))
    assert {"ResourceApplyAdam", "CheckNumerics", "Softmax"} <= {op.type for op in ops}
    missing = [op for op in ops if not runs_on_a_gpu(op)]
    # An op that takes a variable must run where that is. Any other can move to the CPU.
    assert {op.type for op in missing if tf.resource in [t.dtype for t in op.inputs]} == set()


@pytest.mark.skipif(TF1 and EAGER, reason="The script leaves eager execution as it finds it")
def test_two_devices(tmp_path):
    done = run_python(Path(__file__).with_name("two_devices.py"), tmp_path)
    assert done.returncode == 0, done.stderr
