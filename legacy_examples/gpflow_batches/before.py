"""A GPflow GPR trained in batches. It retraces at every batch, and the usual fix edits the data."""

import gpflow
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_diabetes

x, y = load_diabetes(return_X_y=True)
x, y = x / x.std(axis=0), ((y - y.mean()) / y.std())[:, None]
batches = np.array_split(np.arange(len(x)), 4) * 3  # Three epochs, in batches of 111 and 110.

# Their parameters are float64 TransformedVariables, which stay positive.
kernel, likelihood = gpflow.kernels.SquaredExponential(), gpflow.likelihoods.Gaussian()
optimizer = tf.keras.optimizers.Adam(0.2)


def custom_loss(model):
    """The negative log likelihood of one point, and a pull towards short lengthscales."""
    size = tf.cast(tf.shape(model.data[0])[0], tf.float64)
    return model.training_loss() / size + 0.001 * tf.square(model.kernel.lengthscales)


def compile_step(model, optimizer):
    @tf.function
    def train_step():
        traces.append(model)  # This line runs only while the function is traced.
        with tf.GradientTape() as tape:
            loss = custom_loss(model)
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss

    return train_step


# A GPR owns its data, so each batch gets a new model, and each model needs a new trace.
traces = []
for number, rows in enumerate(batches, start=1):
    model = gpflow.models.GPR((x[rows], y[rows]), kernel, likelihood=likelihood)
    loss = compile_step(model, optimizer)().numpy()
    print(f"batch {number}: loss {loss:.4f}  traces {len(traces)}")

# Data in variables can be replaced without a trace. But variables are trainable by default.
batch_x, batch_y = tf.Variable(x[rows]), tf.Variable(y[rows])
model = gpflow.models.GPR((batch_x, batch_y), kernel, likelihood=likelihood)
compile_step(model, tf.keras.optimizers.Adam(0.2))()
print(f"largest change to the batch: {np.abs(batch_y.numpy() - y[rows]).max():.4f}")
