"""`restore` reads files that real 1.15 wrote, and goes on as 1.15 did."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from samples.make_checkpoints import FOLDER, RATE, X, Y, network, placeholder_graph

import tfbridge
from tfbridge.errors import FileError, PairingError

from support import EAGER, close_to, layers, mode_context, model_of, needs_graph_keras, unit_layer

v1 = tf.compat.v1
LOSSES = json.loads((FOLDER / "losses.json").read_text())


@pytest.fixture(autouse=True)
def small_graph():
    """A session's every new run is slower in the graph that earlier tests have filled."""
    with mode_context("function" if EAGER else "session"):
        yield


@pytest.fixture
def saver_file(tmp_path):
    def write(**values):
        with tf.Graph().as_default(), v1.Session() as session:
            named = {k.replace("__", "/"): v1.Variable(np.float32(v)) for k, v in values.items()}
            session.run(v1.global_variables_initializer())
            return v1.train.Saver(named).save(session, str(tmp_path / "s"), write_meta_graph=False)

    return write


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


@pytest.mark.parametrize(
    ("file", "run"),
    [("format-1.ckpt", "own"), ("saver", "saver"), ("objects", "keras"), ("model.h5", "keras")],
)
def test_a_run_of_1_15_goes_on(file, run):
    if file.endswith(".h5"):
        pytest.importorskip("h5py")
    # Only a Saver's file has no rate.
    rate = RATE if run == "saver" else 1.0
    with tfbridge.LoopSession(network(), "mse", "adam", learning_rate=rate) as loop:
        report = loop.restore(FOLDER / file)
        assert (report.steps, report.left) == (3, [])
        assert loop.eval_step(X, Y).loss == close_to(LOSSES[run]["evaluation"], 1e-4)
        results = [loop.train_step(X, Y) for _ in range(3)]
    assert [result.loss for result in results] == close_to(LOSSES[run]["training"], 1e-4)
    assert results[0].step == 4


def test_weights_alone_leave_the_optimizer_and_say_so(h5py):
    with tfbridge.LoopSession(network(), "mse", "adam") as loop:
        report = loop.restore(FOLDER / "weights.h5")
        assert loop.eval_step(X, Y).loss == close_to(LOSSES["keras"]["evaluation"], 1e-4)
    assert "model/0/kernel <- dense/kernel" in str(report)
    assert "no optimizer state" in str(report)


@needs_graph_keras
@pytest.mark.filterwarnings("ignore:.*is deprecated:UserWarning")
def test_a_savers_folder_goes_into_its_graph_by_name(graph):
    _, loss, update = placeholder_graph()
    with tfbridge.LoopSession() as loop:
        assert loop.restore(FOLDER).steps == 3
        losses = [loop.run([loss, update])[0] for _ in range(3)]
    assert losses == close_to(LOSSES["saver"]["training"], 1e-4)


def test_slots_without_an_optimizer_need_partial():
    with tfbridge.LoopSession(network(), "mse") as loop:
        with pytest.raises(PairingError, match="Only in the file: the adam optimizer"):
            loop.restore(FOLDER / "saver.index")
        loop.restore(FOLDER / "saver.index", partial=True)
        assert loop.eval_step(X, Y).loss == close_to(LOSSES["saver"]["evaluation"], 1e-4)


def test_equal_shapes_with_no_order_need_names(saver_file):
    path = saver_file(left=[[2.0]], right=[[3.0]])
    model = model_of(layers.Dense(1, use_bias=False), layers.Dense(1, use_bias=False))
    with tfbridge.LoopSession(model) as loop:
        with pytest.raises(PairingError, match=r"more than one way.*names="):
            loop.restore(path)
        with pytest.raises(PairingError, match="names has lift"):
            loop.restore(path, names={"lift": "model/1/kernel", "right": "model/0/kernel"})
        loop.restore(path, names={"left": "model/1/kernel"})
        assert [weight.item() for weight in loop.run(model.weights)] == [3, 2]


def test_numbered_names_go_in_their_order(saver_file):
    path = saver_file(W10=[[3.0]], W2=[[2.0]], b2=[4.0], b10=[5.0])
    model = model_of(layers.Dense(1), layers.Dense(1))
    with tfbridge.LoopSession(model) as loop:
        loop.restore(path)
        assert [weight.item() for weight in loop.run(model.weights)] == [2, 4, 3, 5]


def test_equal_names_that_go_against_the_data_flow_are_refused(saver_file):
    path = saver_file(twin__kernel=[[2.0]], twin_1__kernel=[[3.0]])
    model = model_of(unit_layer(name="twin_1"), unit_layer(name="twin"))
    with tfbridge.LoopSession(model) as loop, pytest.raises(PairingError, match="more than one"):
        loop.restore(path)


def test_a_partial_restore_takes_no_bias_without_its_kernel(saver_file):
    path = saver_file(
        body__kernel=[[1, 2]], body__bias=[3, 4], head__kernel=np.ones((5, 3)), head__bias=[7] * 3
    )
    model = model_of(layers.Dense(2), layers.Dense(3))
    with tfbridge.LoopSession(model) as loop:
        assert set(loop.restore(path, partial=True).paired) == {"model/0/kernel", "model/0/bias"}
        assert loop.run(model.weights[3]).tolist() == [0, 0, 0]


def test_a_checkpoint_of_something_else_is_an_error_even_if_partial():
    loop = tfbridge.LoopSession(model_of(layers.Dense(7)))
    with loop, pytest.raises(PairingError, match=r"Not in the file: model/0/bias \[7\]"):
        loop.restore(FOLDER / "objects", partial=True)


def test_an_empty_folder_is_an_error(tmp_path):
    with tfbridge.LoopSession() as loop, pytest.raises(FileError, match="no TensorFlow checkpoint"):
        loop.restore(tmp_path)


@pytest.mark.parametrize(
    ("damaged", "path"),
    [("saver.data-00000-of-00001", "saver"), ("objects.index", "objects"), ("model.h5",) * 2],
)
def test_a_truncated_file_changes_nothing(tmp_path, damaged, path):
    if path.endswith(".h5"):
        pytest.importorskip("h5py")
    folder = shutil.copytree(FOLDER, tmp_path / "copy")
    (folder / damaged).write_bytes((folder / damaged).read_bytes()[:-30])
    with tfbridge.LoopSession(network(), "mse", "adam") as loop:
        before = loop.run(loop.model.weights)
        with pytest.raises(FileError, match="truncated or damaged"):
            loop.restore(folder / path)
        np.testing.assert_equal(loop.run(loop.model.weights), before)


def test_an_h5_file_is_checked_before_it_is_read(tmp_path, h5py):
    def with_kernel(make):
        path = shutil.copy(FOLDER / "weights.h5", tmp_path / "changed.h5")
        with h5py.File(path, "r+") as file:
            del file["dense/dense/kernel:0"]
            make(file["dense/dense"])
        return path

    def huge(group):
        group.create_dataset("kernel:0", (1 << 20, 1 << 20), "f4", chunks=(8, 8))

    def linked(group):
        group["kernel:0"] = h5py.ExternalLink(str(FOLDER / "weights.h5"), "dense/dense/kernel:0")

    with tfbridge.LoopSession(network()) as loop:
        with pytest.raises(PairingError, match="1048576"):
            loop.restore(with_kernel(huge))
        with pytest.raises(FileError, match="is a link"):
            loop.restore(with_kernel(linked))
