"""The regression as an eager loop with a GradientTape."""

import keras
import tensorflow as tf
from samples import readings
from variant import CASE, pick

rows = tf.data.Dataset.from_tensor_slices(readings())
if CASE != "not_normalized":
    rows = rows.map(lambda x, y: ((x - 5) / 3, y))
if CASE == "labels_shuffled_apart":
    columns = rows.map(lambda x, y: x).shuffle(40), rows.map(lambda x, y: y).shuffle(40)
    rows = tf.data.Dataset.zip(columns)
elif CASE != "not_shuffled":
    rows = rows.shuffle(40, reshuffle_each_iteration=CASE != "shuffled_once")
batches = rows.repeat(pick(None, not_repeated=1)).batch(pick(8, other_batch_size=10))
if CASE == "prefetched":
    batches = batches.prefetch(2)

hidden = keras.layers.Dense(16, "tanh", name="hidden")
model = keras.Sequential([keras.Input((5,)), hidden, keras.layers.Dense(1, name="output")])
log_scale = tf.Variable(pick(0.5, scalar_starts_elsewhere=0.0), name="log_scale")
mean_error = tf.Variable(1.0, trainable=False, name="mean_error")
rows_seen = tf.Variable(0, trainable=False, name="rows_seen")
weights = model.trainable_weights + pick([log_scale], scalar_not_trained=[])

boundary = pick(6, boundary_off_by_one=5)
schedule = keras.optimizers.schedules.PiecewiseConstantDecay([boundary], [0.01, 0.002])
optimizer = keras.optimizers.SGD(pick(schedule, rate_set_from_python=0.01))
totals = [0.0] * len(weights)

for number, (x, y) in enumerate(batches.take(12)):
    with tf.GradientTape() as tape:
        predictions = model(x)
        errors = (predictions if CASE == "column_minus_vector" else predictions[:, 0]) - y
        scale = tf.exp(-log_scale)
        if CASE == "numpy_cuts_the_tape":
            scale = scale.numpy()
        losses = 0.5 * tf.square(errors * scale) + log_scale
        loss = tf.reduce_mean(losses) if CASE == "mean_for_sum" else tf.reduce_sum(losses)
    gradients = tape.gradient(pick(loss, vector_loss=losses), weights)
    if CASE == "gradients_pile_up":
        gradients = totals = [total + gradient for total, gradient in zip(totals, gradients)]
    if CASE == "rate_set_from_python":
        optimizer.learning_rate = 0.01 if number <= boundary else 0.002
    optimizer.apply_gradients(zip(gradients, weights))
    if CASE != "scalar_never_updated":
        mean_error.assign(0.9 * mean_error + 0.1 * tf.reduce_mean(tf.abs(errors)))
    if CASE != "integer_never_updated":
        rows_seen.assign_add(pick(len(x), counts_batches_for_rows=1))
    print("loss", float(loss))
print("state", float(log_scale), float(mean_error), int(rows_seen))
