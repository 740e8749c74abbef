"""Trains for 100,000 steps on batches of varying size, and checks that nothing grows.

    python benchmarks/soak.py [--steps N] [--mode MODE]

It exits with 1 if the warm-up is followed by a new op, a new trace or 20 MB more resident memory.
"""

import argparse
import os
import platform
import subprocess
import sys
import time

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf

WARM_UP = 200
LARGEST_BATCH = 256
# The warm-up sees only these small sizes, so that most sizes are new when they are measured.
LARGEST_WARM_UP_BATCH = 32
LIMIT_MB = 20


def resident_mb():
    """The present size, not the peak: start-up's peak could hide a leak."""
    try:
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    except FileNotFoundError:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024e-6


def make_model():
    layers = tf.keras.layers
    output = given = tf.keras.Input((16,))
    for layer in (
        layers.Dense(32, "relu", kernel_regularizer=tf.keras.regularizers.l2(1e-4)),
        layers.BatchNormalization(),
        layers.Dropout(0.1),
        layers.Dense(4, "softmax"),
    ):
        output = layer(output)
    return tf.keras.Model(given, output)


def train(loop, random, steps, largest_batch):
    """The mean loss of these steps."""
    total = 0.0
    for _ in range(steps):
        x = random.normal(size=(random.randint(1, largest_batch + 1), 16))
        total += loop.train_step(x, x[:, :4].argmax(1)).loss
    return total / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--mode", default="auto", choices=["auto", "session", "function", "eager"])
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    if options.mode == "session":
        tf.compat.v1.disable_eager_execution()

    random = np.random.RandomState(0)
    settings = "sparse_categorical_crossentropy", "adam", ["accuracy"]
    with tfbridge.LoopSession(make_model(), *settings, mode=options.mode) as loop:
        print(f"TensorFlow {tf.__version__}, Python {platform.python_version()}, {loop.mode} mode")
        train(loop, random, WARM_UP, LARGEST_WARM_UP_BATCH)
        warm, warm_mb, started = loop.stats, resident_mb(), time.perf_counter()
        print(f"after {WARM_UP} steps of warm-up: {warm}, {warm_mb:.1f} MB")
        growth, stride = 0.0, max(options.steps // 10, 1)
        for done in range(0, options.steps, stride):
            steps = min(stride, options.steps - done)
            loss = train(loop, random, steps, LARGEST_BATCH)
            now = resident_mb() - warm_mb
            growth = max(growth, now)
            print(f"step {done + steps:>7,}  loss {loss:.4f}  memory {now:+.1f} MB", flush=True)
        ops, traces = loop.stats.graph_ops - warm.graph_ops, loop.stats.traces - warm.traces

    passed = ops == traces == 0 and growth < LIMIT_MB
    print(
        f"{'passed' if passed else 'FAILED'}: {ops} ops and {traces} traces added, memory grew by "
        f"{growth:.1f} MB at most, in {time.perf_counter() - started:.0f} s"
    )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
