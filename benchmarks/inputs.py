"""Times the small net's step on each kind of input, over the same call on float32 arrays.

python benchmarks/inputs.py [--rounds N]
"""

import argparse

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf
from rivals import loop_of, mse
from speed import timed
from workloads import WORKLOADS

SMALL = WORKLOADS["small"]
STEPS_A_TURN = 256
((X, Y),) = SMALL.batches(1)


def calling(function, *args):
    return lambda turn: [function(*args) for _ in turn]


def training(data):
    """Each turn is one whole call of `loop.train`, with the start of its iterator."""
    loop = loop_of(SMALL)
    return lambda turn: [result.loss for result in loop.train(data)]


def with_two_inputs():
    inputs = {name: tf.keras.Input((3,), name=name) for name in "ab"}
    joined = tf.keras.layers.Concatenate()(list(inputs.values()))
    output = tf.keras.layers.Dense(1)(tf.keras.layers.Dense(10, "relu")(joined))
    return tfbridge.LoopSession(tf.keras.Model(list(inputs.values()), output), "mse", "adam")


def custom_step():
    loop, model = tfbridge.LoopSession(), SMALL.model()

    @loop.step
    def fit(step, x, y):
        loss = mse(tf.cast(y, tf.float32), model(tf.cast(x, tf.float32)))
        step.minimize(loss, "adam", model)
        return loss

    return fit.train


def ways():
    """Each way's name, with the name of the one that it is compared with, and its function."""
    loop, two, custom = loop_of(SMALL), with_two_inputs(), custom_step()
    calls = {
        "train_step": lambda to: (loop.train_step, to(X), to(Y)),
        "eval_step": lambda to: (loop.eval_step, to(X), to(Y)),
        "predict": lambda to: (loop.predict, to(X)),
        "sample weights": lambda to: (loop.train_step, to(X), to(Y), to(Y[:, 0] ** 2)),
        "a tuple of inputs": lambda to: (two.train_step, (to(X), to(X)), to(Y)),
        "a dict of inputs": lambda to: (two.train_step, {"a": to(X), "b": to(X)}, to(Y)),
        "a custom step": lambda to: (custom, to(X), to(Y)),
    }
    kinds = {"float32": np.float32, "float64": np.float64}
    if tf.executing_eagerly():
        kinds["tensors"] = tf.constant
    found = {}
    for name, call in calls.items():
        for kind, convert in kinds.items():
            against = "train_step" if kind == "float32" else name
            found[f"{name}, {kind}"] = f"{against}, float32", calling(*call(convert))
    arrays = np.tile(X, (STEPS_A_TURN, 1)), np.tile(Y, (STEPS_A_TURN, 1))
    dataset = tf.data.Dataset.from_tensor_slices(arrays).batch(len(X))
    mapped = dataset.map(lambda x, y: (x / 2, y))
    for name, data in (
        ("a list", [(X, Y)] * STEPS_A_TURN),
        ("a dataset", dataset),
        ("a dataset with a map", mapped),
    ):
        found[f"train over {name}"] = "train_step, float32", training(data)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=25)
    rounds, found, turn = parser.parse_args().rounds, ways(), range(STEPS_A_TURN)
    print(f"TensorFlow {tf.__version__}: median (quartiles)")
    for name, (against, way) in found.items():
        way(turn)
        # Each round times the two back to back, since the machine's speed drifts.
        times = np.array(
            [[timed(w, turn) for w in (way, found[against][1])] for _ in range(rounds)]
        )
        low, ratio, high = np.percentile(times[:, 0] / times[:, 1], [25, 50, 75])
        print(
            f"  {name:<34}{np.median(times[:, 0]):>6.0f} us {ratio:>6.2f} ({low:.2f}-{high:.2f}) "
            f"times {against}",
            flush=True,
        )


if __name__ == "__main__":
    main()
