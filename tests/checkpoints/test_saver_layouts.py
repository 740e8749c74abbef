"""`restore` opens every layout that a Saver of real 1.15 writes, by every name that it has."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from samples.make_saver_layouts import FOLDER, GRADIENT, LAYOUTS, momentum_graph, variables

from tfbridge import LoopSession
from tfbridge.errors import FileError, PairingError

from support import close_to


@pytest.fixture
def table_from():
    with tf.Graph().as_default(), LoopSession() as loop:
        table, *_ = momentum_graph()

        def restore(path):
            loop.assign(table.graph.get_collection("variables")[0], np.zeros((4, 2)))
            loop.restore(path)
            return loop.run(table)

        yield restore


@pytest.mark.parametrize(("parts", "axis"), [(0, 0), (2, 0), (3, 0), (2, 1)])
def test_each_layout_goes_on_under_any_partitioning(parts, axis):
    with tf.Graph().as_default(), LoopSession() as loop:
        table, bias, update = momentum_graph(parts, axis)
        for layout in LAYOUTS:
            assert loop.restore(FOLDER / layout).left == []
            loop.run(update)
            assert loop.run(table) == close_to(-2.5 * GRADIENT), layout
            assert loop.run(bias) == close_to([-2.5] * 3), layout


def test_slots_that_are_not_made_yet_are_partitioned_too():
    with tf.Graph().as_default(), LoopSession() as loop:
        table, bias = variables(3)
        optimizer = tf.compat.v1.train.MomentumOptimizer(1.0, 0.5)
        loop.track(table=list(table), bias=bias, optimizer=optimizer)
        loop.restore(FOLDER / "v2-partitioned")
        slots = loop.run([optimizer.get_slot(part, "momentum") for part in table])
        assert np.concatenate(slots) == close_to(GRADIENT)


def test_a_partitioned_variable_of_another_shape_is_refused():
    v1 = tf.compat.v1
    with tf.Graph().as_default(), LoopSession() as loop:
        v1.get_variable("w", [2, 2], partitioner=v1.fixed_size_partitioner(2))
        with pytest.raises(PairingError, match="w/part_0"):
            loop.restore(FOLDER / "v2-partitioned", partial=True)


def test_any_file_of_a_checkpoint_stands_for_it(table_from, tmp_path):
    for layout in LAYOUTS:
        folder = shutil.copytree(FOLDER / layout, tmp_path / layout)
        (folder / "model.meta").touch()
        for path in [*folder.iterdir(), folder / "model", tf.train.latest_checkpoint(str(folder))]:
            assert table_from(path) == close_to(-GRADIENT), path


@pytest.mark.parametrize(
    ("text", "subfolder"),
    [
        ('model_checkpoint_path: "C:\\\\Users\\\\me\\\\run\\\\model"\r\n', "."),
        ('model_checkpoint_path: "best\\\\model"\r\n', "best"),
        ('model_checkpoint_path: "/gone/run/best/model"\n', "best"),
        ('model_checkpoint_path: "caf\\303\\251/model"\n', "café"),
        ('\ufeffmodel_checkpoint_path: "model"', "."),
    ],
)
def test_a_state_file_is_followed_after_a_move(table_from, tmp_path, text, subfolder):
    (tmp_path / subfolder).mkdir(exist_ok=True)
    for file in (FOLDER / "v2").glob("model*"):
        shutil.copy(file, tmp_path / subfolder)
    (tmp_path / "checkpoint").write_bytes(text.encode())
    assert table_from(tmp_path) == close_to(-GRADIENT)


def test_a_state_file_may_point_out_of_its_folder(table_from, tmp_path):
    tf.compat.v1.train.update_checkpoint_state(str(tmp_path), str(FOLDER / "v2" / "model"))
    assert table_from(tmp_path) == close_to(-GRADIENT)


@pytest.mark.parametrize(
    ("text", "message"),
    [('model_checkpoint_path: "model-7"', "names 'model-7'"), ("model", "Cannot read the state")],
)
def test_a_wrong_state_file_is_named(table_from, tmp_path, text, message):
    (tmp_path / "checkpoint").write_text(text)
    with pytest.raises(FileError, match=message):
        table_from(tmp_path)


def test_a_missing_shard_is_an_error(table_from, tmp_path):
    shutil.copy(FOLDER / "v1-sharded" / "model-00000-of-00002", tmp_path)
    with pytest.raises(FileError, match="should have 2 shards, and has 1"):
        table_from(tmp_path / "model-00000-of-00002")
