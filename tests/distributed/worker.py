"""One of two workers, or with no TF_CONFIG one device. It prints each step's loss.

worker.py FOLDER [STEP AT WHICH TO BE KILLED]
"""

import contextlib
import json
import os
import signal
import sys

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy() if "TF_CONFIG" in os.environ else None
folder, kill_at = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None
random = np.random.RandomState(0)
x = random.normal(size=(13, 3)).astype("float32")

with strategy.scope() if strategy else contextlib.nullcontext():
    layers = tf.keras.layers
    model = tf.keras.Sequential([tf.keras.Input((3,)), layers.Dense(4, "tanh"), layers.Dense(1)])

with tfbridge.LoopSession(model, "mse", "adam", learning_rate=0.05, strategy=strategy) as loop:
    for weight in model.weights:
        loop.assign(weight, random.normal(size=tuple(weight.shape)))
    log = tfbridge.logs.csv(os.path.join(folder, "log.csv"))
    options = {"batch_size": 4, "shuffle": True, "checkpoint": folder, "save_every": 3, "log": log}
    for result in loop.train((x, x.sum(1)), 3, **options):
        print(json.dumps([result.step, result.loss]), flush=True)
        if result.step == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
