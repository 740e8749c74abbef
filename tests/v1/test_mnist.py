"""The MNIST reader. Tests that lack a gzipped file skip 1.15, whose reader would download it."""

import gzip
import importlib
import struct

import numpy as np
import pytest

import tfbridge.v1 as tf
from tfbridge import TfBridgeError
from tfbridge.v1.examples.tutorials.mnist import input_data

IMAGES, LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"


def idx(values):
    header = struct.pack(f">3sB{values.ndim}I", b"\0\0\x08", values.ndim, *values.shape)
    return header + values.astype(np.uint8).tobytes()


def write(folder, train=9):
    for split, count in (("train", train), ("t10k", 3)):
        images = np.arange(count * 2).reshape(count, 1, 2) * 15 % 256
        for name, values in (("images-idx3", images), ("labels-idx1", np.arange(count) % 10)):
            (folder / f"{split}-{name}-ubyte.gz").write_bytes(gzip.compress(idx(values)))


@pytest.fixture
def folder(tmp_path):
    write(tmp_path)
    return tmp_path


def read(folder, **options):
    return input_data.read_data_sets(str(folder), **{"validation_size": 2, **options})


@pytest.mark.parametrize(
    "options",
    [{}, {"one_hot": True}, {"dtype": tf.uint8, "reshape": False}, {"validation_size": 0}],
)
def test_splits(folder, options, like_1_15):
    splits = read(folder, **options)._asdict()
    like_1_15(
        {
            name: [s.num_examples, s.images, s.labels, s.images.dtype.name, s.labels.dtype.name]
            for name, s in splits.items()
        },
        rtol=0,
        atol=0,
    )


@pytest.mark.parametrize("seeding", ["argument", "graph", "both", "zero", "numpy afterwards"])
def test_batches_draw_from_numpy_as_on_1_15(folder, seeding, like_1_15):
    tf.set_random_seed({"graph": 11, "both": 11, "zero": 0}.get(seeding))
    train = read(folder, seed={"argument": 5, "both": 5, "zero": 0}.get(seeding)).train
    if seeding == "numpy afterwards":
        np.random.seed(3)
    observed = []
    for size, shuffle in [
        (3, True),
        (4, True),
        (2, True),
        (6, False),
        (9, True),
        (20, True),
        (2, True),
    ]:
        images, labels = train.next_batch(size, shuffle=shuffle)
        np.testing.assert_allclose(images[:, 0], labels * (30 / 255), rtol=1e-6)
        observed.append([labels, train.epochs_completed, np.random.randint(1000)])
    like_1_15(observed)


def test_without_a_seed_numpy_is_reseeded_from_entropy(folder):
    draws = set()
    for _ in range(2):
        np.random.seed(0)
        read(folder)
        draws.add(np.random.bytes(16))
    assert len(draws) == 2


def test_fake_data_needs_no_files():
    train = input_data.read_data_sets("absent", fake_data=True, one_hot=True).train
    assert train.num_examples == 10000
    assert train.next_batch(2, fake_data=True) == ([[1] * 784] * 2, [[1] + [0] * 9] * 2)


def test_other_spellings(tmp_path, monkeypatch):
    mnist = importlib.import_module("tfbridge.v1.contrib.learn.python.learn.datasets.mnist")
    assert mnist.read_data_sets is input_data.read_data_sets
    assert tf.contrib.learn.datasets.mnist.DataSet is mnist.DataSet
    (tmp_path / "MNIST-data").mkdir()
    write(tmp_path / "MNIST-data", train=5004)
    monkeypatch.chdir(tmp_path)
    assert tf.contrib.learn.datasets.load_dataset("mnist").train.labels.tolist() == [0, 1, 2, 3]


def test_wrong_arguments(folder):
    with pytest.raises(ValueError, match="9"):
        read(folder, validation_size=10)
    with pytest.raises(TypeError, match="float64"):
        read(folder, dtype=tf.float64)


@pytest.mark.overlay
def test_unpacked_files(folder):
    for name, unpacked in ((IMAGES, IMAGES[:-3]), (LABELS, "train-labels.idx1-ubyte")):
        (folder / unpacked).write_bytes(gzip.decompress((folder / name).read_bytes()))
        (folder / name).unlink()
    assert read(folder).validation.labels.tolist() == [0, 1]


@pytest.mark.overlay
def test_a_missing_file_is_named_with_its_place(folder):
    (folder / LABELS).unlink()
    with pytest.raises(FileNotFoundError, match=f"lacks {LABELS}, and.*from mirror/ ") as caught:
        read(folder, source_url="mirror/")
    assert str(folder) in str(caught.value)


@pytest.mark.overlay
@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "truncated"),
        (b"<html>Not found</html>", "does not hold MNIST images"),
        (idx(np.zeros(9)), "does not hold MNIST images"),
        (idx(np.zeros((9, 1, 2)))[:-1], "needs 18 bytes, and it has 17"),
        (gzip.compress(idx(np.zeros((9, 1, 2))))[:-10], "truncated or damaged"),
        (idx(np.zeros((8, 1, 2))), "holds 8 images, but .* 9 labels"),
    ],
    ids=["empty", "html", "labels", "short", "short gzip", "other split"],
)
def test_a_bad_file_is_named(folder, content, problem):
    (folder / IMAGES).write_bytes(content)
    with pytest.raises(TfBridgeError, match=f"{IMAGES} .*{problem}"):
        read(folder)


@pytest.mark.overlay
def test_a_label_beyond_the_classes_is_refused(folder):
    (folder / LABELS).write_bytes(idx(np.arange(9) + 2))
    with pytest.raises(ValueError, match="label 10"):
        read(folder, one_hot=True)
