"""The settings that `in_place.py` imports."""

import numpy as np


class Defaults:
    floor = np.zeros(1, np.float32)
    powers = [1.0, 2.0]  # noqa: RUF012

    @classmethod
    def advance(cls):
        cls.powers.reverse()


class Scales:
    def __init__(self):
        self.rows = np.ones((4, 1), np.float32)

    def tilt(self):
        self.rows[0] *= 3


scales = Scales()
