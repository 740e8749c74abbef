"""A worker that is started as on Windows imports the script again, and needs its namespace."""

import multiprocessing

import pytest
from test_run import run, write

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
# The removed names are brought back by the same call as the namespace, at less cost.
NESTED = """
import collections, multiprocessing, sys
from concurrent import futures
from . import old

context = multiprocessing.get_context(sys.argv[1])

def inner():
    return collections.Sized.__name__, old.KIND.__name__

def outer():
    with context.Pool(1) as pool:
        print(*pool.apply(inner), flush=True)

if __name__ == "__main__":
    multiprocessing.set_forkserver_preload(["__main__", "toy.old"])
    worker = context.Process(target=outer)
    worker.start()
    worker.join()
    with futures.ProcessPoolExecutor(1, context) as pool:
        print(*pool.submit(inner).result())
"""


def test_a_spawned_worker_gets_the_1_15_namespace(tmp_path):
    done = run(write(tmp_path, "script.py", SCRIPT))
    assert (done.returncode, done.stdout) == (0, "42\n"), done.stderr


@pytest.mark.parametrize("method", sorted(set(multiprocessing.get_all_start_methods()) - {"fork"}))
def test_the_workers_of_a_module_and_their_own_are_reached(tmp_path, method):
    write(tmp_path, "toy/fit.py", NESTED)
    write(tmp_path, "toy/old.py", "import collections\nKIND = collections.Mapping")
    done = run("-m", "toy.fit", method, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "Sized Mapping\n" * 2), done.stderr
