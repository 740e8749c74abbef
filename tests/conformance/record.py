"""Makes the recordings, with hand-written loops on TensorFlow 1.15 and no tfbridge."""

import argparse
import sys
from pathlib import Path

import tensorflow as tf

from . import optimizer_cases, registry, storage

v1 = tf.compat.v1


def _open_session():
    tf.keras.backend.clear_session()
    return v1.keras.backend.get_session()


def _initialize():
    # Asking Keras for its session initializes the variables made since, and only those.
    v1.keras.backend.get_session()


def _placeholder(array):
    # Sequences vary in length as well as in number.
    free = 2 if array.ndim == 3 else 1
    return v1.placeholder(array.dtype, (None,) * free + array.shape[free:])


def _supervised_loss(case, model, inputs, targets, sample_weight):
    outputs, names = tf.nest.flatten(model(inputs, training=True)), tf.nest.flatten(case.loss)
    terms = model.get_losses_for(None)
    factors = case.loss_weights or [1.0]
    for name, factor, y, output in zip(names, factors, tf.nest.flatten(targets), outputs):
        values = tf.keras.losses.get(name)(y, output)
        values = values if sample_weight is None else values * sample_weight
        terms = [*terms, factor * tf.reduce_mean(values)]
    return tf.add_n(terms)


def record_model(name, **build_options):
    session, case, batches = _open_session(), registry.CASES[name], registry.batches(name)
    networks = case.build(**build_options)
    registry.set_fixed_weights(networks)
    given = tf.nest.map_structure(lambda a: None if a is None else _placeholder(a), batches[0])
    if case.objectives:
        losses = [f(networks, lambda y, x: tf.gradients(y, x)[0], *given) for f in case.objectives]
        statistics = []
    else:
        losses = [_supervised_loss(case, networks[0], *given)]
        statistics = networks[0].get_updates_for(tf.nest.flatten(given[0]))
    updates = []
    for network, loss in zip(networks, losses):
        optimizer = getattr(tf.keras.optimizers, case.optimizer)(**case.settings)
        gradients = tf.gradients(loss, network.trainable_weights)
        updates.append(_update(optimizer, loss, gradients, network.trainable_weights))
    _initialize()

    history = []
    for batch in batches:
        pairs = zip(tf.nest.flatten(given), tf.nest.flatten(batch))
        feed = {placeholder: value for placeholder, value in pairs if value is not None}
        # One run for each network, so that a later one sees the earlier one's new weights.
        history.append([session.run([*pair, statistics], feed)[0] for pair in zip(losses, updates)])
    return {"losses": history, **registry.weights_of(networks)}


def _update(optimizer, loss, gradients, variables):
    # Otherwise a variable can be updated while the loss or another gradient still reads it.
    with tf.control_dependencies([loss, *(getattr(g, "values", g) for g in gradients)]):
        return optimizer.apply_gradients(zip(gradients, variables))


def _dense_gather(table, rows):
    return tf.matmul(tf.one_hot(rows, table.shape[0]), table)


def record_optimizers():
    session, given = _open_session(), optimizer_cases.placeholders()
    variables, updates = {}, []
    for label, (name, settings) in optimizer_cases.RECORDED.items():
        # 1.15 clips the parts of a repeated row one by one. A named optimizer clips their sum,
        # which for SGD and Adam is the dense result: so those are recorded from dense gradients.
        gather = _dense_gather if any("clip" in key for key in settings) else tf.gather
        settings = dict(settings)
        global_clipnorm = settings.pop("global_clipnorm", None)
        optimizer = getattr(tf.keras.optimizers, name)(**settings)
        own = optimizer_cases.make_variables()
        loss = optimizer_cases.loss_of(own, *given, gather)
        gradients = optimizer.get_gradients(loss, own)  # This is where 1.15 clips.
        if global_clipnorm:  # Its optimizers lack this one.
            gradients, _ = tf.clip_by_global_norm(gradients, global_clipnorm)
        updates.append(_update(optimizer, loss, gradients, own))
        variables.update({f"{label}/{kind}": v for kind, v in zip(optimizer_cases.KINDS, own)})
    session.run(v1.global_variables_initializer())
    for batch in optimizer_cases.batches():
        session.run(updates, dict(zip(given, batch)))
    return session.run(variables)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=storage.FOLDER, help="an existing folder")
    folder = parser.parse_args().output
    if not tf.__version__.startswith("1.15."):
        sys.exit(f"Recordings come from TensorFlow 1.15; this is {tf.__version__}.")
    recordings = {name: record_model(name) for name in registry.CASES}
    recordings["convolution_unfused"] = record_model("convolution", fused=False)
    recordings["optimizers"] = record_optimizers()
    for name, arrays in recordings.items():
        storage.save(name, arrays, tf.__version__, folder)


if __name__ == "__main__":
    main()
