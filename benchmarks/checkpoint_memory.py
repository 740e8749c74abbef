"""Measures the extra memory that saving and restoring 1 GB of weights takes. Linux only."""

import argparse
import re
import tempfile
from pathlib import Path

import tfbridge


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) // 1024


def extra_memory(action):
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
    before = megabytes("VmRSS")
    action()
    return megabytes("VmHWM") - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=16, help="how many share the 1 GB")
    count = parser.parse_args().variables
    tfbridge.quiet_logs()
    import tensorflow as tf

    size = (1 << 28) // count
    weights = [tf.Variable(tf.random.uniform([size // 256, 256])) for _ in range(count)]
    with tfbridge.LoopSession() as loop, tempfile.TemporaryDirectory() as folder:
        loop.track(weights=weights)
        loop.run(weights[0][0])  # A session gives the variables their values here.
        path = Path(folder, "weights.ckpt")
        saving = extra_memory(lambda: loop.save(path))
        restoring = extra_memory(lambda: loop.restore(path))
    print(f"TensorFlow {tf.__version__}, {count} variables: {saving} MB, {restoring} MB to restore")


if __name__ == "__main__":
    main()
