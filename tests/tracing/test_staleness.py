"""A Python value that a step reads takes effect when it changes."""

import argparse
import collections
import configparser
import contextvars
import functools
import importlib
import logging
import multiprocessing
import os
import re
import sys
import threading
import types

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf

import tfbridge

from support import (
    KERAS_3,
    close_to,
    column,
    layers,
    model_of,
    sgd,
    unit_layer,
    unit_model,
    warnings_seen,
    weight_of,
)

GLOBAL_WEIGHT = 1.0


def read_global():
    return GLOBAL_WEIGHT


class Settings:
    shared = 1.0

    def __init__(self):
        self.own = 1.0

    @property
    def derived(self):
        return self.own

    def read(self):
        return self.own


class Slotted:
    __slots__ = ("value",)


def test_a_closure_value(loop):
    weight = 1.0
    scaled = loop.step(lambda step, x: weight * x)
    first = scaled.train(1.0).loss
    weight = 5.0
    assert [first, scaled.train(1.0).loss] == [1, 5]


def test_a_global_read_by_a_helper(loop, monkeypatch):
    scaled = loop.function(lambda x: read_global() * x)
    first = scaled(1.0)
    monkeypatch.setitem(globals(), "GLOBAL_WEIGHT", 5.0)
    assert [first, scaled(1.0)] == [1, 5]


def test_values_inside_containers_objects_and_arrays(loop):
    nested, items, array = {"a": {"b": [1.0]}}, [1.0], np.ones(3)
    settings, other, slotted = Settings(), Settings(), Slotted()
    slotted.value = 1.0
    space, bound = types.SimpleNamespace(value=1.0), functools.partial(Settings.read, other)
    tensor = tf.constant(1.0)

    @loop.function
    def read(argument):
        values = [nested["a"]["b"][0], sum(items), array[1], settings.derived, settings.shared]
        return [*values, bound(), slotted.value, space.value, argument.value, tensor]

    argument = types.SimpleNamespace(value=1.0)

    def replace_tensor():
        nonlocal tensor
        tensor = tf.constant(5.0)

    changes = [
        lambda: nested["a"]["b"].__setitem__(0, 5.0),
        lambda: items.append(4.0),
        lambda: array.fill(5),
        *(
            functools.partial(setattr, holder, name, 5.0)
            for holder, name in [(settings, "own"), (settings, "shared"), (other, "own")]
        ),
        *(
            functools.partial(setattr, holder, "value", 5.0)
            for holder in (slotted, space, argument)
        ),
        replace_tensor,
    ]
    assert read(argument) == [1] * 10
    for done, change in enumerate(changes, 1):
        change()
        assert read(argument) == [5] * done + [1] * (10 - done)


def test_an_unread_or_equal_value_costs_no_trace(loop):
    settings = Settings()
    read = loop.function(lambda: settings.own)
    read()
    built = loop.stats
    settings.unread, settings.own = 3, float("1")
    assert (read(), loop.stats) == (1, built)


def test_a_value_that_keeps_changing_is_right_and_named_once(loop):
    epoch = 0
    read = loop.function(lambda: epoch)
    with warnings_seen() as seen:
        for epoch in range(8):
            assert read() == epoch
    assert ["reads epoch" in message for message in seen] == [True] * (loop.mode != "eager")


def test_a_python_counter_inside_a_step_gets_a_warning(loop):
    @loop.function
    def count():
        state["calls"] += 1

    state = {"calls": 0}
    with warnings_seen() as seen:
        count()
        count()
    assert ["['calls']" in message for message in seen] == [True] * (loop.mode != "eager")


def test_settings_of_layers_and_of_a_loss_function(make_loop):
    class Scale(layers.Layer):
        factor = 1.0

        def call(self, x):
            return self.factor * x

    scale, dropout, weight = Scale(), layers.Dropout(1e-9), 1.0
    model = model_of(scale, dropout, unit_layer())
    loop = make_loop(model, lambda y, p: weight * p, sgd(0))
    ones = np.ones((2, 1))  # Few, since even that rate drops one value in 2**23.
    assert loop.train_step(ones, ones).loss == 1
    scale.factor = 2.0
    assert loop.train_step(ones, ones).loss == 2
    weight = 3.0
    assert loop.train_step(ones, ones).loss == 6
    dropout.rate = 0.999999
    assert loop.train_step(ones[:1], ones[:1]).loss == 0


OPTIMIZERS = {
    "named": sgd,
    "keras": lambda: tf.keras.optimizers.SGD(0.1),
    "train": lambda: tf.compat.v1.train.GradientDescentOptimizer(0.1),
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(("trainable", "expected"), [((True, False), 0.9), ((False, True), 0.91)])
def test_freezing_and_unfreezing(make_loop, optimizer, trainable, expected):
    first = unit_layer(trainable=trainable[0])
    model = model_of(model_of(first), unit_layer())
    loop = make_loop(model, lambda y, p: p, OPTIMIZERS[optimizer]())
    for first.trainable in trainable:
        loop.train_step(column(1), column(0))
    assert weight_of(first) == close_to(expected)


def test_unfreezing_keeps_the_state_of_what_was_training(make_loop):
    old, new = unit_layer(0.0), unit_layer(0.0, trainable=False)
    x = tf.keras.Input((1,))
    model = tf.keras.Model(x, layers.Add()([old(x), new(x)]))
    loop = make_loop(model, lambda y, p: p, tf.keras.optimizers.SGD(1.0, momentum=0.5))
    for new.trainable in (False, True, False, True):
        loop.train_step(column(1), column(0))
    assert [weight_of(old), weight_of(new)] == close_to([-(1 + 1.5 + 1.75 + 1.875), -(1 + 1.5)])


def test_switching_back_and_forth_reuses_traces(make_loop):
    first = unit_layer()
    loop = make_loop(model_of(first, unit_layer()), "mse", "adam")
    for first.trainable in (True, False) * 10:
        loop.train_step(column(1), column(0))
    assert loop.stats.traces == (0 if loop.mode == "eager" else 2)


def test_flags_and_mappings_that_are_not_dicts(loop, monkeypatch):
    flags = tf.compat.v1.flags
    own, name = flags.FlagValues(), "tfbridge_factor"
    flags.DEFINE_float(name, 1.0, "", flag_values=own)
    own.mark_as_parsed()
    table = {"factor": 1.0}
    wrapped, chained = collections.UserDict(table), collections.ChainMap(table.copy())
    proxy = types.MappingProxyType(table)

    @loop.function
    def read():
        return own.tfbridge_factor, wrapped["factor"], chained["factor"], proxy["factor"]

    assert read() == (1, 1, 1, 1)
    own.tfbridge_factor = 2.0
    assert read() == (2, 1, 1, 1)
    for position, mapping in enumerate((wrapped, chained, table), 1):
        mapping["factor"] = 5.0
        assert read()[position] == 5


def test_tensorflows_own_flags(loop):
    shared = tf.compat.v1.flags.FLAGS
    tf.compat.v1.flags.DEFINE_float("tfbridge_factor", 1.0, "")
    shared.mark_as_parsed()

    @loop.function
    def by_name():
        return shared.tfbridge_factor

    @loop.function
    def through_the_module():
        return tf.compat.v1.flags.FLAGS.tfbridge_factor

    try:
        assert (by_name(), through_the_module()) == (1, 1)
        shared.tfbridge_factor = 5.0
        assert (by_name(), through_the_module()) == (5, 5)
    finally:
        del shared.tfbridge_factor


def test_a_layers_regularizer_and_activation(make_loop):
    regularizer = tf.keras.regularizers.l2(1.0)
    layer = unit_layer(-1.0, kernel_regularizer=regularizer)
    loop = make_loop(model_of(layer), "mse")
    assert loop.eval_step(column(1), column(0)).loss == 2
    regularizer.l2 = np.float32(5)
    assert loop.eval_step(column(1), column(0)).loss == 6
    layer.activation = tf.keras.activations.relu
    assert loop.eval_step(column(1), column(0)).loss == 5


def test_a_loss_term_added_after_the_first_step(make_loop):
    layer = unit_layer()
    model = model_of(layer)
    loop = make_loop(model, "mse")
    assert loop.eval_step(column(1), column(0)).loss == 1
    if KERAS_3:
        layer.kernel.regularizer = tf.keras.regularizers.l2(3.0)
    else:
        model.add_loss(lambda: 3 * tf.reduce_sum(layer.kernel))
    assert loop.eval_step(column(1), column(0)).loss == 4
    if not KERAS_3:
        model.add_loss(2 * tf.reduce_sum(model.output))
        assert loop.eval_step(column(1), column(0)).loss == 6


def test_compiling_again_takes_effect(make_loop):
    model = unit_model()
    model.compile(tf.keras.optimizers.SGD(0.1), "mae")
    loop, own = make_loop(model), make_loop(model, optimizer="adam")
    adam = own.optimizer
    loop.train_step(column(1), column(0))
    model.compile(tf.keras.optimizers.SGD(0.01), "mse")
    assert loop.learning_rate == 0.01
    result = loop.train_step(column(1), column(0))
    assert (result.step, result.loss) == (2, close_to(0.81))
    assert weight_of(model) == close_to(0.9 - 0.01 * 1.8)
    assert own.optimizer is adam


def test_an_installed_package_is_followed_but_its_tables_are_not(loop, tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "scaling_library.py").write_text(
        "BASE, CACHE = 1.0, {}\n"
        "class Scaler:\n"
        "    def scaled(self, x):\n"
        "        return x * self.factor * BASE * (len(CACHE) >= 0)\n"
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "scaling_library", raising=False)
    library = importlib.import_module("scaling_library")
    scaler = library.Scaler()
    scaler.factor = 2.0
    scale = loop.function(lambda x: scaler.scaled(x))
    assert scale(1.0) == 2
    traces, library.CACHE["anything"] = loop.stats.traces, 1
    assert (scale(1.0), loop.stats.traces) == (2, traces)
    scaler.factor, library.BASE = 3.0, 5.0
    assert scale(1.0) == 15
    library.BASE = 7.0
    assert scale(1.0) == 21


@pytest.mark.parametrize("name", ["lr", "_lr", "_learning_rate", "stop_training", "loss"])
def test_the_name_of_a_models_attribute_does_not_matter(make_loop, name):
    namespace = {"tf": tf, "__name__": "__main__"}
    exec(f"class Scale(tf.keras.Model):\n def call(self, x): return x * self.{name}", namespace)
    model = namespace["Scale"]()
    loop = make_loop(model)
    for factor in (2.0, 5.0):
        setattr(model, name, factor)
        assert loop.predict(column(1)).item() == factor


def test_an_attribute_that_is_first_set_after_the_trace(loop):
    namespace = {}

    class Empty:
        pass

    first, second, third = Empty(), Empty(), Empty()

    @loop.function
    def read():
        try:
            caught = third.c
        except AttributeError:
            caught = 1
        return getattr(first, "a", 1), 1 + hasattr(second, "b"), caught, namespace.get("LATE", 1)

    changes = [
        lambda: setattr(first, "a", 2),
        lambda: setattr(Empty, "b", None),
        lambda: setattr(third, "c", 2),
        lambda: namespace.update(LATE=2),
    ]
    assert read() == (1, 1, 1, 1)
    for done, change in enumerate(changes, 1):
        change()
        assert read() == (2,) * done + (1,) * (4 - done)


def test_an_attribute_whose_name_is_computed(loop):
    weights = types.SimpleNamespace(w_kl=1.0)
    by_name = loop.function(lambda term: getattr(weights, "w_" + term))
    whole = loop.function(lambda: sum(vars(weights).values()))
    assert (by_name("kl"), whole()) == (1, 1)
    weights.w_kl = 2.0
    assert (by_name("kl"), whole()) == (2, 2)
    weights.w_l2 = 3.0
    assert whole() == 5


@pytest.mark.parametrize("base", [dict, list, set, collections.OrderedDict, collections.UserDict])
def test_an_attribute_of_a_container_subclass(loop, base):
    config = type("Config", (base,), {"__module__": __name__})()
    read = loop.function(lambda: config.gamma)
    for config.gamma in (1.0, 2.0):
        assert read() == config.gamma


def test_state_inside_library_objects(loop, monkeypatch):
    ini = configparser.ConfigParser()
    ini["train"] = {"beta": "1"}
    matrix = scipy.sparse.csr_matrix(np.ones((1, 1), "float32"))
    frame, mixed = pd.DataFrame({"a": [1.0]}), pd.DataFrame({"a": [1.0], "text": ["x"]})
    raw, line = bytearray([1]), np.poly1d([1.0])
    monkeypatch.setenv("TFBRIDGE_TEST_FACTOR", "1")

    @loop.function
    def read():
        values = [ini.getfloat("train", "beta"), matrix.sum(), frame["a"].sum(), mixed.a[0]]
        return [*values, raw[0], line(0), float(os.environ["TFBRIDGE_TEST_FACTOR"])]

    changes = [
        lambda: ini.set("train", "beta", "2"),
        lambda: matrix.data.fill(2),
        lambda: frame.loc.__setitem__((0, "a"), 2.0),
        lambda: mixed.__setitem__("a", [2.0]),
        lambda: raw.__setitem__(0, 2),
        lambda: line.__setitem__(0, 2.0),
        lambda: monkeypatch.setenv("TFBRIDGE_TEST_FACTOR", "2"),
    ]
    assert read() == [1] * 7
    traces = loop.stats.traces
    assert (read(), loop.stats.traces) == ([1] * 7, traces)
    for done, change in enumerate(changes, 1):
        change()
        assert read() == [2] * done + [1] * (7 - done)


@pytest.mark.skipif(not hasattr(layers, "Normalization"), reason="these layers came with 2.6")
@pytest.mark.parametrize("mode_here", ["function", "eager"])
def test_adapting_a_layer_again(mode_here):
    scale, words = layers.Normalization(), layers.StringLookup()
    bins = layers.Discretization(num_bins=2)
    with tfbridge.LoopSession(mode=mode_here) as loop:
        read = loop.function(lambda x, text: [scale(x)[0, 0], bins(x)[0, 0], words(text)[0]])
        for data, text, expected in [([0, 2], "aab", [3, 1, 1]), ([6, 10], "abb", [-2, 0, 2])]:
            for layer in (scale, bins):
                layer.adapt(column(*data * 10))
            words.adapt(np.array(list(text)))
            assert read(column(4), ["a"]) == close_to(expected)


def test_the_standard_library_is_not_watched(loop):
    log = logging.getLogger("tfbridge.tests")

    @loop.function
    def double(x):
        log.debug("tracing")
        return 2 * x if re.match("d", "double") else x

    for number in range(6):
        assert double(1.0) == 2
        re.compile(f"epoch-{number}-{loop.mode}")
        logging.getLogger(f"epoch-{number}-{loop.mode}").info("unrelated")
    assert loop.stats.traces == (loop.mode != "eager")


def test_data_that_is_only_measured_needs_no_warning(loop):
    documents = [list(range(200)) for _ in range(1000)]
    holder = types.SimpleNamespace(images=np.zeros((2000, 1000)))
    count = loop.function(lambda: len(documents) + holder.images.shape[0] + len(holder.images))
    assert count() == 5000
    documents.pop()
    holder.images.shape = (1000, 2000)
    assert count() == 2999


def test_data_past_the_budget_is_named_once_and_small_values_are_still_watched(loop):
    documents, weights = [list(range(200)) for _ in range(1000)], [[1.0]]
    table = np.zeros((2000, 1000))
    read = loop.function(lambda: documents[-1][1] * weights[0][0] + table[5, 7])
    with warnings_seen() as seen:
        for weights[0][0] in (1.0, 2.0):
            assert read() == weights[0][0]
    named = ["documents" in message and "table" in message for message in seen]
    assert named == [True] * (loop.mode != "eager")


def test_constant_data_and_long_lists_need_no_warning(loop):
    table, rows = np.zeros((2000, 1000)), tuple(tuple(range(200)) for _ in range(1000))
    table.setflags(write=False)
    items = [0.0] * 3000
    read = loop.function(lambda: table[5, 7] + rows[-1][1] + items[-1])
    for items[-1] in (1.0, 2.0):
        assert read() == 1 + items[-1]


def test_a_value_that_a_tf_function_reads(loop):
    settings = Settings()
    scaled = tf.function(lambda x: settings.own * x, [tf.TensorSpec(())])
    read = loop.function(lambda: scaled(1))
    for settings.own in (1.0, 2.0):
        assert read() == settings.own


def test_values_that_no_attribute_leads_to(loop, monkeypatch):
    module = types.ModuleType("own_settings")
    vars(module).update(__file__=__file__, first=1, second=1)
    monkeypatch.setitem(sys.modules, "own_settings", module)
    key = "TFBRIDGE_TEST_KEY"
    monkeypatch.setenv(key, "1")
    cached = functools.lru_cache()(Settings)
    flag, shared = threading.Event(), multiprocessing.Value("i", 1)
    variable = contextvars.ContextVar("factor", default=1)

    def imported():
        import own_settings
        from own_settings import second

        return own_settings.first, second

    @loop.function
    def read():
        others = [int(os.environ[key]), 1 + flag.is_set(), shared.value, variable.get()]
        return [*imported(), cached().own, *others]

    changes = [
        lambda: setattr(module, "first", 2),
        lambda: setattr(module, "second", 2),
        lambda: setattr(cached(), "own", 2.0),
        lambda: monkeypatch.setenv(key, "2"),
        flag.set,
        lambda: setattr(shared, "value", 2),
        lambda: variable.set(2),
    ]
    assert read() == [1] * 7
    for done, change in enumerate(changes, 1):
        change()
        assert read() == [2] * done + [1] * (7 - done)


def test_configs_whose_other_attributes_change_or_raise(loop):
    class AttributeDict(dict):
        __getattr__ = dict.__getitem__

    args, config = argparse.Namespace(beta=1.0), AttributeDict(gamma=1.0)
    read = loop.function(lambda: args.beta * config.gamma)
    for args.global_step in range(3):
        assert read() == 1
    assert loop.stats.traces == (loop.mode != "eager")
    config["gamma"] = 2.0
    assert read() == 2
