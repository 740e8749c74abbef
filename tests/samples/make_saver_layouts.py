"""Writes the samples in `saver_layouts/`: each way a Saver stores values. Run it on 1.15.

The file's version, sharding and partitioned variables are all that change the layout. Each sample
is saved after one step of `momentum_graph`.
"""

import itertools
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
FOLDER = Path(__file__).with_name("saver_layouts")
LAYOUTS = {
    f"v{version}{'-sharded' * sharded}{'-partitioned' * partitioned}": (
        version,
        sharded,
        partitioned,
    )
    for version, sharded, partitioned in itertools.product((1, 2), (False, True), (False, True))
}
GRADIENT = np.arange(1, 9, dtype="float32").reshape(4, 2)


def variables(parts=0, axis=0, second_device="/cpu:0"):
    split = v1.fixed_size_partitioner(parts, axis) if parts else None
    with tf.device("/cpu:0"):
        table = v1.get_variable("w", [4, 2], initializer=v1.zeros_initializer(), partitioner=split)
    with tf.device(second_device):
        return table, v1.get_variable("b", [3], initializer=v1.zeros_initializer())


def momentum_graph(*arguments, **options):
    """`w` is -GRADIENT after one step, and -2.5 * GRADIENT after two."""
    table, bias = variables(*arguments, **options)
    whole = tf.convert_to_tensor(table)
    loss = tf.reduce_sum(whole * GRADIENT) + tf.reduce_sum(bias)
    return whole, bias, v1.train.MomentumOptimizer(1.0, 0.5).minimize(loss)


if __name__ == "__main__":
    assert tf.__version__.startswith("1.15")
    config = v1.ConfigProto(device_count={"CPU": 2})
    for name, (version, sharded, partitioned) in LAYOUTS.items():
        (FOLDER / name).mkdir(parents=True, exist_ok=True)
        with tf.Graph().as_default(), v1.Session(config=config) as session:
            *_, update = momentum_graph(2 * partitioned, second_device="/cpu:1")
            session.run(v1.global_variables_initializer())
            session.run(update)
            saver = v1.train.Saver(write_version=version, sharded=sharded, save_relative_paths=True)
            saver.save(session, str(FOLDER / name / "model"), write_meta_graph=False)
