"""Times an epoch of `loop.train` beside one of Keras's `fit`, each at all of its settings.

    python benchmarks/against_fit.py [--rounds N] [WORKLOAD ...]

Both sides validate, and have `EarlyStopping` and `TerminateOnNaN`. It exits with 1 if a setting
reaches another validation loss than the rest.
"""

import argparse
import itertools
import sys
import time

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf
from rivals import TF1, loop_of
from workloads import WORKLOADS

# Enough that what `fit` spends on starting an epoch does not decide.
BATCHES_AN_EPOCH = {
    "small": 2048,
    "MLP": 128,
    "convolution": 128,
    "LSTM": 128,
    "Transformer": 64,
    "400-variables": 64,
}
TOLERANCE = 1e-2


class Clock(tf.keras.callbacks.Callback):
    """Only the second epoch of a call is timed, so that neither side pays for its set-up."""

    def on_train_begin(self, logs=None):
        self.ends = []

    def on_epoch_end(self, epoch, logs=None):
        self.ends.append(time.perf_counter())
        self.val_loss = float(logs["val_loss"])


def two_epochs(train):
    clock, callbacks = Clock(), tf.keras.callbacks
    train(
        epochs=2, callbacks=[callbacks.EarlyStopping(patience=9), callbacks.TerminateOnNaN(), clock]
    )
    return clock.ends[1] - clock.ends[0], clock.val_loss


def by_fit(workload, data, options, jit, group):
    model = workload.model()
    settings = {} if TF1 else {"jit_compile": jit, "steps_per_execution": group}
    model.compile(tf.keras.optimizers.Adam(), "mse", **settings)
    return lambda **more: model.fit(*data, shuffle=False, verbose=0, **options, **more)


def by_loop(workload, data, options, jit, group):
    loop = loop_of(workload, jit=jit)
    return lambda **more: [
        r.loss for r in loop.train(data, steps_per_call=group, **options, **more)
    ]


def ways_for(workload, batches):
    data = tuple(map(np.concatenate, zip(*workload.batches(batches))))
    held_out = tuple(array[: len(array) // 4] for array in data)
    options = {"batch_size": workload.sizes[0], "validation_data": held_out}
    groups = [size for size in (1, 32, 256) if size <= batches]
    return {
        (side, jit, group): make(workload, data, options, jit, group)
        for side, make in (("fit", by_fit), ("loop.train", by_loop))
        for jit, group in itertools.product([False] if TF1 else [False, True], groups)
        if not (TF1 and side == "fit" and group > 1)
    }


def compare(name, rounds):
    """Print the workload's figures, and say whether every setting reached the same loss."""
    tf.keras.backend.clear_session()  # On 1.15 the workloads would share one growing graph.
    batches = BATCHES_AN_EPOCH[name]
    ways = ways_for(WORKLOADS[name], batches)
    losses = np.array([two_epochs(train)[1] for train in ways.values()])
    times = {key: [] for key in ways}
    for _, key in itertools.product(range(rounds), ways):
        times[key].append(two_epochs(ways[key])[0] / batches * 1e6)
    print(f"\n{name}, for each training batch")
    for (side, jit, group), each in times.items():
        print(f"  {side:<12} XLA {jit!s:<6} {group:>4} a call {np.median(each):>8.0f} us")
    fit, loop = (
        min((each for key, each in times.items() if key[0] == side), key=np.median)
        for side in ("fit", "loop.train")
    )
    low, ratio, high = np.percentile(np.divide(fit, loop), [0, 50, 100])
    gap = np.abs(losses / losses[0] - 1).max()
    print(
        f"  best over best: {ratio:.2f}x ({low:.2f}-{high:.2f}), losses within {gap:.0e}",
        flush=True,
    )
    return gap <= TOLERANCE


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=", ".join(BATCHES_AN_EPOCH)
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not set(options.workloads) <= set(BATCHES_AN_EPOCH) or options.rounds < 1:
        parser.error(f"give at least one round, and workloads among {', '.join(BATCHES_AN_EPOCH)}")
    print(f"TensorFlow {tf.__version__}: the median of the rounds, and their range")
    agree = [compare(name, options.rounds) for name in options.workloads or BATCHES_AN_EPOCH]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
