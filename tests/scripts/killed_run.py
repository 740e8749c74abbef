"""Trains in two phases into the folder argv[1]. Step argv[2] kills it, argv[3] seconds later."""

import os
import signal
import sys
import threading

import numpy as np
import tensorflow as tf

import tfbridge

x = np.linspace(-1, 1, 40, dtype="float32").reshape(-1, 1)
dense = tf.keras.layers.Dense(1, kernel_initializer="ones")
model = tf.keras.Sequential([tf.keras.Input((1,)), dense])
loop = tfbridge.LoopSession(model, "mse")
kill_at, delay = int(sys.argv[2]), float(sys.argv[3])
for optimizer in (tf.keras.optimizers.SGD(0.1, momentum=0.5), tf.keras.optimizers.Adam(0.01)):
    model.compile(optimizer, "mse")
    options = {"batch_size": 8, "shuffle": True, "checkpoint": sys.argv[1], "save_every": 1}
    for result in loop.train((x, 3 * x + np.sin(9 * x)), epochs=4, **options):
        if result.step == kill_at:
            # It arrives during one of the next steps, or while a checkpoint is being written.
            killer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))
            killer.start()
print(*(weight.item() for weight in loop.run(list(model.weights))), len(loop.history))
