"""Python runs this at the start of each process that a test starts. It only saves time.

TensorFlow makes about a million objects that live until the end. With Python's default settings the
garbage collector walks them again and again, which takes a quarter of a short script's time.
"""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
