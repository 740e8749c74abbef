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
from rivals import train_step
from speed import timed
from workloads import WORKLOADS

from tfbridge._executors.session import callables
from tfbridge._tf import private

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


def own_cost(workload):
    """The microseconds of a step that are spent outside the runtime's call, and those inside."""
    inside = []

    def timing(call):
        def timed_call(*args):
            started = time.perf_counter()
            results = call(*args)
            inside.append(time.perf_counter() - started)
            return results

        return timed_call

    # The step takes hold of the runtime's call when it first runs.
    make, execute = callables.make_callable, private.quick_execute
    callables.make_callable = lambda *args: timing(make(*args))
    private.quick_execute = timing(execute)
    try:
        way, batches = train_step(workload), workload.batches(1)
        way(batches * 3)
    finally:
        callables.make_callable, private.quick_execute = make, execute
    inside.clear()
    whole = np.array([timed(way, batches) for _ in range(200)])
    return np.median(whole - np.multiply(inside, 1e6)), np.median(inside) * 1e6


def time_of_a_call(inputs, calls):
    loop = tfbridge.LoopSession()
    total, arrays = loop.function(lambda *xs: tf.add_n(xs)), [np.ones(4, "float32")] * inputs
    return [
        timed(lambda calls: [total(*arrays) for _ in calls], range(200))
        for _ in range(calls // 200)
    ]


def growing():
    for name in ("small", "Transformer", "400-variables"):
        own, runtime = own_cost(WORKLOADS[name])
        print(f"{name}: {own:.0f} us a step outside the runtime, {own / (own + runtime):.1%}")
    for inputs in (2, 20):
        print(f"{inputs} inputs: {min(time_of_a_call(inputs, 10_000)):.0f} us a call")
    times = time_of_a_call(2, 100_000)
    for calls, part in ((10_000, times[25:50]), (100_000, times[-25:])):
        print(f"after {calls:,} calls: {min(part):.0f} us a call")


if __name__ == "__main__":
    starting()
    growing()
    watching()
