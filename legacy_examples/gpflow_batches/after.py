"""A GPflow GPR trained in batches of any length, with a custom loss. GPflow needs TF2."""

import tfbridge

tfbridge.quiet_logs()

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


loop = tfbridge.LoopSession()
# These are never trained, and their length can change. One model serves every batch.
batch_x, batch_y = loop.variable(x, shape=(None, 10)), loop.variable(y, shape=(None, 1))
model = gpflow.models.GPR((batch_x, batch_y), kernel, likelihood=likelihood)


@loop.step
def fit(step):
    loss = custom_loss(model)
    step.minimize(loss, optimizer, model)
    return loss


for rows in batches:
    loop.assign(batch_x, x[rows])
    loop.assign(batch_y, y[rows])
    result = fit.train()
    print(f"batch {result.step}: loss {result.loss:.4f}  traces {loop.stats.traces}")

print(f"largest change to the batch: {np.abs(loop.run(batch_y) - y[rows]).max():.4f}")
loop.close()
