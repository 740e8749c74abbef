"""Python control flow over tensors. It works op by op and breaks once it is compiled."""

import tensorflow as tf


def grow(rate, years, limit):
    """The balance after each year, from 1, until the years run out or it passes the limit."""
    balance, history = tf.constant(1.0), []
    for _ in range(years):
        balance *= rate
        history.append(balance)
        if balance > limit:
            break
    return tf.stack(history)


def attempt(description, function):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        years = tf.compat.v1.placeholder(tf.int32, ())
        try:
            outcome = session.run(function(2.0, years, 10.0), {years: 6}).tolist()
        except Exception as error:  # Which one it is depends on the version.
            outcome = type(error).__name__
    print(f"{description}: {outcome}")


# The right answer is [2, 4, 8, 16]. In a 1.x graph, `range` cannot count up to a tensor.
attempt("in a graph", grow)
# tf.function converts the loop, but traces its body once, so the list cannot follow it.
attempt("in a tf.function", tf.function(grow))
