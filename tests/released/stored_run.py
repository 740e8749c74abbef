"""A run that stops halfway. With a release on PYTHONPATH, this writes that release's samples.

python tests/released/stored_run.py tests/samples/release-0.1.0
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfbridge

X = np.linspace(-1, 1, 20, dtype="float32").reshape(10, 2)
Y = X @ np.array([[2], [-3]], "float32") + 1
RATE, MOMENTUM, SEED, EPOCHS, BATCH_SIZE, STOPPED_AT = 0.1, 0.5, 7, 3, 4, 4


def new_loop(**options):
    given = tf.keras.Input((2,))
    model = tf.keras.Model(given, tf.keras.layers.Dense(1, kernel_initializer="zeros")(given))
    optimizer = tfbridge.Optimizer("sgd", learning_rate=RATE, momentum=MOMENTUM)
    return tfbridge.LoopSession(model, "mse", optimizer, **options)


def train(loop, folder):
    return loop.train(
        (X, Y),
        epochs=EPOCHS,
        batch_size=BATCH_SIZE,
        shuffle=True,
        seed=SEED,
        checkpoint=folder / "run",
        save_every=STOPPED_AT,
        log=tfbridge.logs.csv(folder / "log.csv"),
    )


if __name__ == "__main__":
    samples = Path(sys.argv[1])
    for result in train(new_loop(), samples):
        if result.step == STOPPED_AT + 1:
            break
    (samples / "result.pickle").write_bytes(pickle.dumps(tfbridge.StepResult({"loss": 0.5}, 3), 2))
