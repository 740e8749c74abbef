"""`for`, `if` and `break` over tensors, with values collected on the way, in a compiled step."""

import tfbridge

tfbridge.quiet_logs()

import tensorflow as tf


def grow(rate, years, limit):
    """The balance after each year, from 1, until the years run out or it passes the limit."""
    balance = tf.constant(1.0)
    history = tf.TensorArray(tf.float32, size=0, dynamic_size=True)  # The list of a tensor loop.
    for year in range(years):
        balance *= rate
        history = history.write(year, balance)  # Keep the result: `write` returns a new array.
        if balance > limit:
            break
    return history.stack()


loop = tfbridge.LoopSession()

# Python numbers arrive as tensors, so other values need no other trace.
compiled = loop.function(grow)
print(f"stopped by the limit: {compiled(2.0, 6, 10.0).tolist()}")
print(f"stopped by the years: {compiled(3.0, 2, 99.0).tolist()}")

# Gradients flow through the loop: learn the rate from balances that grew by 20% a year.
rate = tf.compat.v2.Variable(1.0)  # On 1.15, plain tf.Variable is the older reference kind.
sgd = tfbridge.Optimizer("sgd", learning_rate=0.02)


@loop.step
def fit(step, years, final_balance):
    loss = tf.square(grow(rate, years, 100.0)[-1] - final_balance)
    step.minimize(loss, sgd, rate)
    return loss


for years in [2, 3, 4] * 4:
    result = fit.train(years, 1.2**years)
    print(f"batch {result.step}: years {years}  loss {result:.4f}  traces {loop.stats.traces}")

print(f"learned rate: {loop.run(rate):.3f}")
loop.close()
