"""The Keras of the 1.x era draws the seed of a random op from NumPy's global generator."""

import numpy as np


def numpy_seed() -> int:
    return int(np.random.randint(10**7))
