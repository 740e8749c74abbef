"""`track`, `save` and `restore`, with tfbridge's own file."""

import io
import json
import os
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from samples.make_attribute_checkpoints import Block
from samples.make_checkpoints import FOLDER

from tfbridge import LoopSession, Optimizer
from tfbridge._checkpoints import chunked_read
from tfbridge.errors import ConfigurationError, FileError, PairingError

from support import (
    EAGER,
    KERAS_3,
    close_to,
    column,
    layers,
    mode_context,
    model_of,
    sgd,
    unit_model,
    warnings_seen,
    weight_of,
)

v1, keras = tf.compat.v1, tf.keras.optimizers
X, Y = column(1, 3), column(2, -1)


@pytest.fixture(autouse=True)
def small_graph():
    """A session's every new run is slower in the graph that earlier tests have filled."""
    with mode_context("function" if EAGER else "session"):
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


def losses(loop, count=3):
    return [loop.train_step(X, Y).loss for _ in range(count)]


def tracking(**values):
    loop = LoopSession()
    variables = {name: loop.variable(value) for name, value in values.items()}
    loop.track(**variables)
    return loop, variables


def rewritten(path, changes):
    with zipfile.ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    with zipfile.ZipFile(path, "w") as file:
        for name, data in entries.items():
            file.writestr(name, changes.get(name, bytes)(data))


def test_a_new_loop_goes_on_where_the_saved_one_was(make_loop, path):
    def start(rate):
        model = model_of(
            layers.Dense(2, activation="tanh"), layers.BatchNormalization(momentum=0.5)
        )
        return make_loop(model, lambda y, p: (p[:, :1] - y) ** 2, "adam", learning_rate=rate)

    first, second = start(0.1), start(0.5)
    losses(first)
    first._state.position = {"epoch": 1}
    first.save(path)
    second.restore(path)
    assert os.listdir(path.parent) == [path.name]
    assert (second.learning_rate, second._state.position) == (0.1, {"epoch": 1})
    assert second.predict(X) == close_to(first.predict(X))
    assert losses(second) == close_to(losses(first))
    assert second.train_step(X, Y).step == 7


FLAVOURS = {
    "keras adam to named": (lambda: keras.Adam(0.1), lambda: "adam"),
    "named adam to tf.train": (
        lambda: Optimizer("adam", 0.1),
        lambda: v1.train.AdamOptimizer(epsilon=1e-7),
    ),
    "tf.train adam to keras": (lambda: v1.train.AdamOptimizer(0.1, epsilon=1e-7), keras.Adam),
    "momentum": (lambda: sgd(momentum=0.9), lambda: keras.SGD(momentum=0.9)),
    "rmsprop": (lambda: keras.RMSprop(0.1), lambda: "rmsprop"),
    "nadam": (lambda: Optimizer("nadam", 0.1), lambda: "nadam"),
}


@pytest.mark.filterwarnings("ignore::tfbridge.errors.VersionDifferenceWarning")
@pytest.mark.parametrize("case", FLAVOURS)
def test_optimizer_state_moves_between_flavours(case, path):
    old, new = FLAVOURS[case]
    with LoopSession(unit_model(), "mse", old()) as first:
        losses(first)
        first.save(path)
        expected = losses(first)
    with LoopSession(unit_model(5.0), "mse", new()) as second:
        second.restore(path)
        assert losses(second) == close_to(expected, 1e-4)


def test_going_back_to_before_the_first_step_resets_the_optimizer(path):
    with LoopSession(unit_model(), "mse", "adagrad", learning_rate=0.1) as loop:
        loop.save(path)
        expected = losses(loop)
        loop.restore(path)
        before = loop.stats
        assert losses(loop) == close_to(expected)
        loop.save(path)
        loop.restore(path)
        assert loop.stats == before


def test_another_rule_is_refused_and_other_settings_are_named(path):
    LoopSession(unit_model(2.0), "mse", sgd(momentum=0.9)).save(path)
    loop = LoopSession(unit_model(), "mse", v1.train.MomentumOptimizer(0.1, 0.9))
    with pytest.raises(PairingError, match=r"optimizer is momentum, which cannot go on from.* sgd"):
        loop.restore(path)
    assert loop.run(loop.model.weights[0]) == 1
    with warnings_seen() as messages:
        LoopSession(unit_model(), "mse", sgd(momentum=0.5)).restore(path)
    assert "momentum of optimizer was 0.9 and is 0.5" in messages[0]


def test_an_optimizer_given_by_name_needs_no_tracking(path):
    def start():
        loop, model = LoopSession(), unit_model()
        loop.track(parts=[model])

        @loop.step
        def fit(step):
            step.minimize(model(X) ** 4, "adam", model)
            return model(X)

        return loop, fit

    def outputs(step, count):
        return [step.train().loss for _ in range(count)]

    first, step = start()
    outputs(step, 2)
    first.save(path)
    second, other = start()
    assert "adam(parts/0)/parts/0/0/kernel/m" in second.restore(path).paired
    assert outputs(other, 2) == outputs(step, 2)


def test_saving_refuses_to_lose_what_a_step_trains(path):
    loop, model, optimizer = LoopSession(), model_of(layers.BatchNormalization()), sgd()

    @loop.step
    def fit(step):
        loss = tf.reduce_mean(model(X, training=True) ** 2)
        step.minimize(loss, optimizer, model)
        return loss

    fit.train()
    loop.track(weights=list(model.trainable_weights))
    with pytest.raises(ConfigurationError, match=r"moving_mean.*moving_variance.*sgd optimizer"):
        loop.save(path)
    assert not path.exists()
    loop.track(model=model, optimizer=optimizer)
    loop.save(path)
    assert np.load(path)["variables/model/0/moving_mean"] == close_to([0.02])


def test_keys_follow_attributes_and_data_flow_not_names(path):
    class Pair(tf.Module):
        def __init__(self):
            self.heads = {"b": unit_model(), "a/c": [tf.Variable(1.0)]}
            self.again = self.heads["b"]
            self.rnn = model_of(layers.Bidirectional(layers.SimpleRNN(1)), shape=(2, 1))

    given = tf.keras.Input((1,))
    short, long = layers.Dense(2)(given), layers.Dense(4)(layers.Dense(3)(given))
    loop = LoopSession()
    loop.track(pair=Pair(), forked=tf.keras.Model(given, [short, long]))
    loop.save(path)
    saved = np.load(path)
    assert [saved[f"variables/forked/{n}/bias"].size for n in range(3)] == [2, 3, 4]
    assert {key for key in saved if key.startswith("variables/pair")} == {
        "variables/pair/again/0/kernel",
        "variables/pair/heads/a%2Fc/0",
        *(
            f"variables/pair/rnn/0/{way}_layer/cell/{name}"
            for way in ("forward", "backward")
            for name in ("kernel", "recurrent_kernel", "bias")
        ),
    }


def test_a_placeholder_graph_is_saved_by_name(path):
    def run(restore):
        with tf.Graph().as_default(), LoopSession() as loop:
            weight = v1.Variable(3.0, name="weight", use_resource=False)
            update = v1.train.MomentumOptimizer(0.1, 0.5).minimize(weight**2)
            if restore:
                assert set(loop.restore(path).paired) == {"graph/weight", "graph/weight/Momentum"}
            loop.run(update)
            loop.save(path)
            return loop.run(weight)

    assert [run(False), run(True)] == close_to([2.4, 2.4 - 0.1 * (0.5 * 6 + 4.8)])


def test_every_kind_of_value_comes_back(path):
    def start(*values):
        loop = LoopSession()
        shapes, dtypes = [(None,), (), (), (), ()], [None, None, None, tf.float64, tf.float16]
        made = [loop.variable(v, s, dtype=d) for v, s, d in zip(values, shapes, dtypes)]
        loop.track(values=made)
        return loop, made

    start([1, 2, 3], "é", True, 0.1, 0.5)[0].save(path)
    loop, variables = start([0], "", False, 0.0, 0.0)
    loop.restore(path)
    np.testing.assert_equal(loop.run(variables), [[1, 2, 3], "é".encode(), True, 0.1, 0.5])


def test_a_mismatch_is_listed_and_changes_nothing_unless_partial(path):
    tracking(same=1.0, longer=[1.0], gone=1.0, whole=1.5)[0].save(path)
    loop, variables = tracking(same=2.0, longer=[2.0, 2.0], new=2.0, whole=2)
    listed = r"(?s)Not in the file: new.*Only in the file: gone.*fit: longer \[2\].*whole \[\] int"
    with pytest.raises(PairingError, match=listed):
        loop.restore(path)
    assert loop.run(variables["same"]) == 2
    report = loop.restore(path, partial=True, names={"gone": "new"})
    assert (report.paired, len(report.left)) == ({"new": "gone", "same": "same"}, 2)
    expected = {"same": 1, "longer": [2, 2], "new": 1, "whole": 2}
    np.testing.assert_equal(loop.run(variables), expected)


def test_an_unbuilt_model_is_told_what_to_do(path):
    LoopSession(unit_model(3.0)).save(path)
    loop = LoopSession(tf.keras.Sequential([layers.Dense(1, use_bias=False)]))
    with pytest.raises(PairingError, match=r"Not built yet: model\. .*loop.predict"):
        loop.restore(path)
    loop.predict(X)
    loop.restore(path)
    assert loop.predict(X) == close_to(3 * X)


@pytest.mark.skipif(not KERAS_3, reason="older dropout keeps no state in a variable")
def test_dropout_of_keras_3_goes_on_with_the_same_masks(path):
    loop = LoopSession(
        model_of(layers.Dense(50), layers.Dropout(0.5), layers.Dense(1)), "mse", "sgd"
    )
    loop.save(path)
    expected = losses(loop)
    loop.restore(path)
    assert losses(loop) == expected


def npy(shape, descr="<f4"):
    header = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return lambda _: header.getvalue()


def manifest(**fields):
    return {"manifest.json": lambda data: json.dumps({**json.loads(data), **fields})}


SEVEN = np.float32(7).tobytes()
DAMAGE = {
    "truncated": (lambda p: p.write_bytes(p.read_bytes()[:-40]), "truncated or damaged"),
    "flipped": (lambda p: p.write_bytes(p.read_bytes().replace(SEVEN, b"1234")), "damaged"),
    "foreign": (lambda p: p.write_text("weights"), "not a tfbridge checkpoint"),
    "absent": (lambda p: p.unlink(), "No such file"),
    "newer": (lambda p: rewritten(p, manifest(version=3)), "Upgrade tfbridge"),
    "bad step": (lambda p: rewritten(p, manifest(steps="3")), "damaged"),
    "huge": (lambda p: rewritten(p, {"variables/b.npy": npy((1 << 40,))}), "declares more data"),
    "pickle": (lambda p: rewritten(p, {"variables/b.npy": npy((), "|O")}), "damaged"),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_a_bad_file_changes_nothing(case, path):
    tracking(a=5.0, b=7.0)[0].save(path)
    damage, message = DAMAGE[case]
    damage(path)
    loop, variables = tracking(a=1.0, b=1.0)
    with pytest.raises(FileError, match=message):
        loop.restore(path)
    assert loop.run(variables) == {"a": 1, "b": 1}


def test_a_full_disk_leaves_the_last_file_whole(path):
    resource = pytest.importorskip("resource")
    loop, variables = tracking(a=np.ones(1 << 20, "float32"))
    loop.save(path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    loop.assign(variables["a"], np.zeros(1 << 20))
    resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, limits[1]))
    try:
        with pytest.raises(FileError, match="Any earlier file there is unchanged"):
            loop.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (os.listdir(path.parent), path.read_bytes()) == ([path.name], before)


@pytest.mark.parametrize("use", ["none", "gather", "layer"])
def test_a_large_variable_is_written_in_pieces(loop, use, path, monkeypatch):
    monkeypatch.setattr(chunked_read, "ELEMENTS_AT_ONCE", 8)
    values = np.arange(21, dtype="float32").reshape(7, 3)
    model = model_of(layers.Embedding(7, 3))
    table = model.weights[0] if use == "layer" else loop.variable(values * 0)
    loop.track(table=model if use == "layer" else table)
    loop.assign(table, values)
    if use == "gather":
        assert loop.function(lambda: tf.gather(table, 1))() == close_to(values[1])
    loop.save(path)
    key = "variables/table/0/embeddings" if use == "layer" else "variables/table"
    assert np.array_equal(np.load(path)[key], values)


def test_a_table_is_known_by_its_use_and_not_its_name():
    with tf.Graph().as_default(), LoopSession() as loop:
        dense, direct, in_branch = (
            v1.Variable(tf.ones((3, 2)), name=name, use_resource=True)
            for name in ("embedding_projection", "a", "b")
        )
        tf.gather(direct, 0)
        loop.function(
            lambda x: tf.cond(x[0] > 0, lambda: tf.gather(in_branch, 0), lambda: dense[0] * 2)
        )(np.ones(1))
        found = [chunked_read.is_gathered_from(v) for v in (dense, direct, in_branch)]
    assert found == [False, True, True]


def test_many_variables_are_restored_in_as_many_runs_as_few(path):
    class Counting(v1.Session):
        runs = 0

        def run(self, *arguments, **options):
            self.runs += 1
            return super().run(*arguments, **options)

    def runs(count):
        with tf.Graph().as_default(), Counting() as session, LoopSession(session=session) as loop:
            shared = tf.zeros(())
            weights = [v1.Variable(shared if n % 2 else 0.0) for n in range(count)]
            loop.track(weights=weights)
            for number, weight in enumerate(weights):
                loop.assign(weight, number)
            loop.save(path)
            session.run([weight.initializer for weight in weights])
            before = session.runs
            loop.restore(path)
            made = session.runs - before
            assert session.run(weights) == list(range(count))
            return made

    assert runs(4) == runs(24) == 1


NAMES = ["_self_attention", "_metrics_head", "_nodes", "_operations_2", "_compiled_part"]
NAMES += ["_train_counter", "_functional", "_output_layers", "_saved_model", "_unconditional_x"]


@pytest.mark.parametrize("base", [tf.Module, layers.Layer])
def test_no_attributes_name_keeps_a_variable_out(base, path):
    def start(first):
        values = [tf.Variable(first + n) for n in range(len(NAMES) + 4)]
        holder = base()
        for name, value in zip(NAMES, values):
            inner = tf.Module()
            inner._self_weight = value
            setattr(holder, name, inner)
        holder.depthwise_kernel, holder.kernel = values[-4:-2]
        loop = LoopSession()
        loop.track(holder=holder, by_key={1: values[-2], "1": values[-1]})
        return loop, values

    start(1.0)[0].save(path)
    loop, values = start(100.0)
    loop.restore(path)
    assert loop.run(values) == list(range(1, len(values) + 1))


def test_what_keras_keeps_for_fit_is_not_saved(path):
    model = model_of(layers.Dense(1), layers.BatchNormalization())
    model.compile("sgd", "mse", metrics=["mae"])
    model.fit(X, Y, verbose=0)
    with LoopSession(model) as loop:
        loop.save(path)
    assert sum(key.startswith("variables/") for key in np.load(path)) == 6


@pytest.mark.parametrize(("version", "expected"), [(1, [0, 4]), (2, [3, 4])])
def test_a_file_of_format_1_says_what_it_lacks(version, expected):
    loop, block = LoopSession(), Block(0.0)
    loop.track(block=block)
    with warnings_seen() as messages:
        report = loop.restore(FOLDER / f"attributes-{version}.ckpt")
    assert loop.run([block._self_attention, block.tail]) == expected
    assert ["lacks block/self_attention" in text for text in messages] == [True] * (version == 1)
    assert report.left == ["Not in the file: block/self_attention"] * (version == 1)


def test_a_new_file_must_have_every_variable(path):
    loop, block = LoopSession(), Block(0.0)
    loop.track(block={"tail": block.tail})
    loop.save(path)
    loop.track(block=block)
    with pytest.raises(PairingError, match="Not in the file: block/self_attention"):
        loop.restore(path)


@pytest.mark.parametrize("kind", ["named", "kept", "remade"])
def test_a_model_that_was_made_anew_is_needed_only_while_it_is_held(kind, path):
    loop, optimizer, models = LoopSession(), "adam" if kind == "named" else sgd(momentum=0.5), []

    @loop.step
    def fit(step):
        step.minimize(model(X) ** 2, optimizer, model)

    for _ in range(2):
        model = unit_model()
        optimizer = tf.keras.optimizers.SGD() if kind == "remade" else optimizer
        models.append(model)
        fit.train()
    loop.track(model=model, **{} if kind == "named" else {"optimizer": optimizer})
    with pytest.raises(ConfigurationError, match="not tracked"):
        loop.save(path)
    models.clear()
    loop.save(path)
    assert np.load(path)["variables/model/0/kernel"].item() == weight_of(model)


def test_a_model_that_only_its_step_holds_is_still_needed(path):
    def make_step(model):
        return loop.step(lambda step: step.minimize(model(X) ** 2, "sgd", model))

    loop, _ = tracking(a=1.0)
    fit = make_step(unit_model())
    fit.train()
    with pytest.raises(ConfigurationError, match="not tracked"):
        loop.save(path)


def test_only_the_chief_writes(path):
    loop, _ = tracking(a=1.0)
    loop._state.is_chief = False
    loop.save(path)
    assert not path.exists()


def test_what_cannot_be_tracked_or_saved_is_refused(path):
    with pytest.raises(ConfigurationError, match="no variables to save"):
        LoopSession().save(path)
    with pytest.raises(ConfigurationError, match="Cannot track things/epoch, which is 3"):
        LoopSession().track(things={"epoch": 3})
    with pytest.raises(ConfigurationError, match="loop's own model"):
        LoopSession(unit_model()).track(model=unit_model())
