"""The data that each original shares with its port. None of it uses the global generators."""

from pathlib import Path

import numpy as np

VECTORS = Path(__file__).with_name("vectors.txt")


def table(rows=512):
    """Rows of 20 features, and their classes, of which there are three."""
    features = np.random.RandomState(0).randn(rows, 20).astype("float32")
    return features, features[:, :3].argmax(1).astype("int32")


def pictures(count=128):
    """RGB pictures of 8 by 8 bytes. The class is the brightest channel."""
    generator = np.random.RandomState(1)
    labels = generator.randint(3, size=count).astype("int32")
    pixels = generator.randint(200, size=(count, 8, 8, 3)) + 55 * np.eye(3)[labels, None, None]
    return pixels.astype("uint8"), labels


def sentences(count=64):
    """Up to six words from 2 to 29, padded with 0 at the end, and two classes."""
    generator = np.random.RandomState(2)
    words = generator.randint(2, 30, size=(count, 6)).astype("int32")
    words[np.arange(6) >= generator.randint(3, 9, size=(count, 1))] = 0
    return words, words[:, 0] % 2


def ring(count=96):
    """Points near a circle of radius 0.8."""
    generator = np.random.RandomState(3)
    angles = generator.uniform(0, 2 * np.pi, count)
    points = 0.8 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return (points + 0.02 * generator.randn(count, 2)).astype("float32")


def readings(count=40):
    """Rows of five readings from 0 to 10, and a number to predict from each."""
    generator = np.random.RandomState(4)
    features = generator.uniform(0, 10, (count, 5))
    targets = np.sin(features[:, 0] / 3) + 0.1 * features[:, 1]
    return features.astype("float32"), targets.astype("float32")
