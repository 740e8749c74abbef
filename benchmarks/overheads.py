"""What tfbridge itself costs: to start, to watch a script's loss, and per step as a model grows.

python benchmarks/overheads.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf
from rivals import floor, train_step
from speed import timed
from workloads import Workload, dense

ROUNDS = 7
SCRIPT = """
import sys, time
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
x, y = tf.placeholder(tf.float32, (None, 3)), tf.placeholder(tf.float32, (None, 1))
w1, b1, w2, b2 = (tf.Variable(tf.random_normal(s)) for s in ([3, 10], [10], [10, 1], [1]))
loss = tf.reduce_mean(tf.square(tf.nn.relu(x @ w1 + b1) @ w2 + b2 - y))
train_op = tf.train.AdamOptimizer().minimize(loss)
feed = {x: np.random.rand(16, 3).astype("f"), y: np.random.rand(16, 1).astype("f")}
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    times = []
    for _ in range(5000):
        started = time.perf_counter()
        session.run(train_op, feed)
        times.append(time.perf_counter() - started)
print(np.median(times) * 1e6, file=sys.stderr)
"""


def seconds(*arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def starting():
    for name, words in (
        ("import tfbridge", ["-c", "import tfbridge"]),
        ("tfbridge --help", ["-m", "tfbridge", "--help"]),
    ):
        print(f"{name}: {np.median([seconds(*words) for _ in range(ROUNDS)]) * 1e3:.0f} ms")


def watching():
    def microseconds(*arguments):
        done = subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return float(done.stderr.split()[-1])

    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "small.py")
        script.write_text(SCRIPT)
        watched = "-m", "tfbridge", "run", "--loss", str(script)
        ratios = [microseconds(*watched) / microseconds(str(script)) for _ in range(5)]
    print(f"run --loss on the small net: {np.median(ratios):.2f} times a step under python")


def over_the_floor(workload):
    ways, batches = (train_step(workload), floor(workload)), workload.batches(1) * 20
    rounds = [[timed(way, batches) for way in ways] for _ in range(200)]
    # The best of each, since the difference is smaller than the noise of either.
    return np.subtract(*np.min(rounds, axis=0))


def time_of_a_call(inputs, calls):
    loop = tfbridge.LoopSession()
    total, arrays = loop.function(lambda *xs: tf.add_n(xs)), [np.ones(4, "float32")] * inputs
    return [
        timed(lambda calls: [total(*arrays) for _ in calls], range(200))
        for _ in range(calls // 200)
    ]


def growing():
    for depth in (1, 19):
        cost = over_the_floor(Workload((3,), dense(*[10] * depth), 1, (16,)))
        print(f"{2 * depth + 2} variables: {cost:.0f} us a step over the floor")
    for inputs in (2, 20):
        print(f"{inputs} inputs: {min(time_of_a_call(inputs, 10_000)):.0f} us a call")
    times = time_of_a_call(2, 100_000)
    for calls, part in ((10_000, times[25:50]), (100_000, times[-25:])):
        print(f"after {calls:,} calls: {min(part):.0f} us a call")


if __name__ == "__main__":
    starting()
    growing()
    watching()
