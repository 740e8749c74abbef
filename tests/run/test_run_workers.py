"""A worker that is started as on Windows imports the script again, and needs its namespace."""

from support import run_python

SCRIPT = """
import multiprocessing
import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [])

def doubled(number):
    with tf.Session() as session:
        print(np.int(session.run(2 * x, {x: number})))

if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=doubled, args=[21])
    worker.start()
    worker.join()
"""


def test_a_spawned_worker_gets_the_1_15_namespace(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = run_python("-m", "tfbridge", "run", tmp_path / "script.py")
    assert (done.returncode, done.stdout) == (0, "42\n"), done.stderr
