"""Each model of the registry trains as it did in a hand-written loop on real 1.15."""

import re
from pathlib import Path

import pytest

import tfbridge
from tfbridge._tf.differences import DIFFERENCES

from . import registry, storage
from .storage import TOLERANCE, gap
from support import EAGER, KERAS_3, TF1, run_python

# (model, array): (row of the differences table, where it applies, the recording to match there).
EXCEPTIONS = {
    ("convolution", "image_norm/moving_variance"): (
        "batchnorm-variance",
        KERAS_3,
        "convolution_unfused",
    ),
}


def train(name, make_loop):
    case, batches = registry.CASES[name], registry.batches(name)
    networks = case.build()
    registry.set_fixed_weights(networks)
    optimizers = [tfbridge.Optimizer(case.optimizer, **case.settings) for _ in networks]
    if case.objectives is None:
        loop = make_loop(networks[0], case.loss, optimizers[0], loss_weights=case.loss_weights)
        losses = [[loop.train_step(*batch).loss] for batch in batches]
    else:
        loop = make_loop()

        @loop.step
        def in_turn(step, *batch):
            losses = []
            for objective, optimizer, network in zip(case.objectives, optimizers, networks):
                losses.append(objective(networks, step.gradients, *batch))
                step.minimize(losses[-1], optimizer, network)
            return {"losses": losses}

        losses = [in_turn.train(*batch)["losses"] for batch in batches]
    return {"losses": losses, **registry.weights_of(networks)}


def gaps(actual, expected):
    assert set(actual) == set(expected)
    return {key: gap(actual[key], expected[key], () if key == "losses" else None) for key in actual}


@pytest.mark.parametrize("name", registry.CASES)
def test_it_trains_as_on_1_15(name, make_loop, record_property):
    expected = storage.load(name)
    for (model, key), (_, applies, recording) in EXCEPTIONS.items():
        if applies and model == name:
            expected[key] = storage.load(recording)[key]
    found = gaps(train(name, make_loop), expected)
    record_property("gap", max(found.values()))
    assert {key: size for key, size in found.items() if not size <= TOLERANCE} == {}


@pytest.mark.parametrize(("model", "key"), EXCEPTIONS)
def test_an_exception_is_a_row_of_the_table_and_its_only_effect(model, key):
    row, _, recording = EXCEPTIONS[model, key]
    assert row in DIFFERENCES
    found = gaps(storage.load(recording), storage.load(model))
    assert [array for array, size in found.items() if size > TOLERANCE] == [key]


@pytest.mark.skipif(not TF1 or EAGER, reason="The recorder needs 1.15, and once is enough")
def test_the_recordings_are_what_the_recorder_gives(tmp_path):
    command = "-X", "importtime", "-m", "conformance.record", "--output", tmp_path
    finished = run_python(*command, cwd=Path(__file__).parents[1])
    assert finished.returncode == 0, finished.stderr[-2000:]
    imported = set(re.findall(r"\| +(\w+)", finished.stderr))
    assert "tensorflow_core" in imported
    assert "tfbridge" not in imported

    names = {path.stem for path in tmp_path.iterdir()}
    assert names == {path.stem for path in storage.FOLDER.iterdir()}
    for name in names:
        # Not bit for bit: another processor rounds its matrix products differently.
        found = gaps(storage.load(name, tmp_path), storage.load(name))
        assert {key: size for key, size in found.items() if not size <= TOLERANCE / 5} == {}
