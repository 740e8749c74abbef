"""Runs main.py in each folder of a list, each in a fork, so that TensorFlow is imported once.

What a program prints, and the kind of any error, goes to printed.txt in its folder.
"""

import gc
import os
import runpy
import signal
import sys

import tensorflow as tf


def run(folder):
    signal.alarm(120)
    os.chdir(folder)
    sys.path[0], sys.argv[:] = folder, ["main.py"]
    with open("printed.txt", "w") as sys.stdout:
        try:
            runpy.run_path("main.py", run_name="__main__")
        except SystemExit as end:
            print("Status", end.code or 0)
        except Exception as error:
            print("Raised", type(error).__name__)
        else:
            print("Status", 0)


tf.get_logger().setLevel("ERROR")
with open(sys.argv[1]) as listing:
    folders = listing.read().splitlines()
for folder in folders:
    with open(os.path.join(folder, "main.py")) as script:
        if "tfbridge" in script.read():  # The originals come first, and run without it.
            from tfbridge import LoopSession, v1  # noqa: F401
    gc.freeze()
    child = os.fork()
    if not child:
        try:
            run(folder)
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, folder
