"""Times a training step, with its loss brought to Python, beside the other ways to write it.

    python benchmarks/speed.py [--rounds N] [--json FILE] [WORKLOAD ...]

The ways take turns in one process. It exits with 1 if one computes other losses than the rest.
"""

import argparse
import importlib.util
import json
import platform
import sys
import time
import warnings

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf
from rivals import GROUP, gpflow_rivals, rivals_for
from workloads import WORKLOADS

SECONDS_A_TURN = 0.04
TOLERANCE = 1e-3


def timed(way, batches):
    started = time.perf_counter()
    way(batches)
    return (time.perf_counter() - started) / len(batches) * 1e6


def measure(ways, batches, rounds):
    """For each way: its microseconds and its speed-up in each round, and its gap in the losses."""
    losses = {name: np.array(way(batches)) for name, (_, way) in ways.items()}
    turns = {}
    for name, (_, way) in ways.items():
        turns[name] = batches * int(
            np.ceil(SECONDS_A_TURN * 1e6 / timed(way, batches) / len(batches))
        )
    times = {name: [] for name in ways}
    order = np.random.RandomState(0)
    for _ in range(rounds):
        for name in order.permutation(list(ways)):
            times[name].append(timed(ways[name][1], turns[name]))
    first = next(iter(losses.values()))
    return {
        name: {
            "against": against,
            "microseconds": np.percentile(times[name], [25, 50, 75]).tolist(),
            "speed_up": np.percentile(
                np.divide(times[against], times[name]), [25, 50, 75]
            ).tolist(),
            "loss_gap": float(np.abs(losses[name] / first - 1).max()),
        }
        for name, (against, _) in ways.items()
    }


def gpflow_batches():
    random = np.random.RandomState(0)
    return [(x, np.sin(x)) for x in (random.rand(20 + 5 * (i % 4), 1) * 6 for i in range(GROUP))]


def main():
    known = [*WORKLOADS, *["GPflow"][: importlib.util.find_spec("gpflow") is not None]]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", metavar="FILE", help="write the figures, for chart.py")
    options = parser.parse_args()
    if not set(options.workloads) <= set(known) or options.rounds < 1:
        parser.error(f"give at least one round, and workloads among {', '.join(known)}")
    warnings.simplefilter("ignore", tfbridge.RetraceWarning)  # XLA meets 15 batch sizes here.

    print(f"TensorFlow {tf.__version__}, Python {platform.python_version()}: median (quartiles)")
    figures = {}
    for name in options.workloads or known:
        tf.keras.backend.clear_session()  # On 1.15 the workloads would share one growing graph.
        if name == "GPflow":
            ways, batches = gpflow_rivals(), gpflow_batches()
        else:
            ways, batches = rivals_for(WORKLOADS[name]), WORKLOADS[name].batches(GROUP)
        figures[name] = measure(ways, batches, options.rounds)
        print(f"\n{name}")
        for way, row in figures[name].items():
            print(
                "  {:<28}{:>8.0f} us ({:.0f}-{:.0f})".format(
                    way, *np.take(row["microseconds"], [1, 0, 2])
                ).ljust(56),
                "{:>6.2f}x ({:.2f}-{:.2f})".format(*np.take(row["speed_up"], [1, 0, 2])),
                f"over {row['against']}, losses within {row['loss_gap']:.0e}",
                flush=True,
            )
    if options.json:
        with open(options.json, "w") as file:
            json.dump({"version": 1, "tensorflow": tf.__version__, "workloads": figures}, file)
    gaps = [row["loss_gap"] for rows in figures.values() for row in rows.values()]
    return 0 if all(gap <= TOLERANCE for gap in gaps) else 1


if __name__ == "__main__":
    sys.exit(main())
