"""A 1.x script that turns eager execution on. Its losses are 1, 0.64 and so on."""

import tensorflow as tf

tf.enable_eager_execution()
w, optimizer = tf.Variable(1.0), tf.train.GradientDescentOptimizer(0.1)
try:
    while True:
        with tf.GradientTape() as tape:
            cost = w * w
        optimizer.apply_gradients(zip(tape.gradient(cost, [w]), [w]))
        print("w", w.numpy())
finally:
    print("cleaned up")
