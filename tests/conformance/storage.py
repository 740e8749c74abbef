"""Recordings on disk, as JSON with one array a line, and the measure of a gap from them."""

import json
from pathlib import Path

import numpy as np

FORMAT = 1
FOLDER = Path(__file__).parent / "recordings"
TOLERANCE = 1e-4


def save(name, arrays, tensorflow, folder=FOLDER):
    lines = []
    for key, array in arrays.items():
        array = np.asarray(array, np.float32)
        # A float32's str is the shortest text that reads back as the same number.
        entry = {"shape": array.shape, "values": [float(str(value)) for value in array.flat]}
        lines.append(f"{json.dumps(key)}: {json.dumps(entry, allow_nan=False)}")
    head = f'{{"format": {FORMAT}, "tensorflow": "{tensorflow}", "arrays": {{\n'
    (folder / f"{name}.json").write_text(head + ",\n".join(lines) + "\n}}\n", "utf-8")


def load(name, folder=FOLDER):
    recording = json.loads((folder / f"{name}.json").read_text("utf-8"))
    if recording["format"] != FORMAT:
        raise ValueError(f"{name}.json has format {recording['format']}; this reads {FORMAT}.")
    return {
        key: np.array(entry["values"], np.float32).reshape(entry["shape"])
        for key, entry in recording["arrays"].items()
    }


def gap(actual, expected, axis=None):
    """The largest difference, over the largest expected magnitude along `axis`.

    `axis=()` compares each number with itself. Weights are not compared that way, since one that
    happens to end near zero has no meaningful relative error.
    """
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    if actual.shape != expected.shape:
        raise ValueError(f"Got shape {actual.shape}, expected {expected.shape}.")
    scale = np.maximum(np.abs(expected).max(axis, keepdims=True), np.finfo(np.float32).tiny)
    return float((np.abs(actual - expected) / scale).max())
