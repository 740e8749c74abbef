"""The MNIST reader. It reads the IDX files in a folder, and never downloads them."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied._errors import ArgumentTypeError, FileFormatError, MissingFileError
from tfbridge._v1.supplied.contrib.learn.datasets._idx import read_idx
from tfbridge._v1.supplied.contrib.learn.datasets.base import Datasets
from tfbridge.errors import ConfigurationError

__all__ = [
    "DEFAULT_SOURCE_URL",
    "DataSet",
    "dense_to_one_hot",
    "extract_images",
    "extract_labels",
    "load_mnist",
    "read_data_sets",
]

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"
_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)


def dense_to_one_hot(labels_dense: Any, num_classes: int) -> Any:
    labels = np.ravel(labels_dense)
    outside = labels[(labels < 0) | (labels >= num_classes)]
    if outside.size:
        raise ConfigurationError(
            f"The label {outside[0]} is not one of {num_classes} classes. Read the labels with "
            "one_hot=False, and give dense_to_one_hot the right num_classes."
        )
    return (labels[:, None] == np.arange(num_classes)).astype(np.float64)


def extract_images(f: Any) -> Any:
    """Bytes of the shape (count, rows, columns, 1), from an open file."""
    return read_idx(f, "images")[..., None]


def extract_labels(f: Any, one_hot: bool = False, num_classes: int = 10) -> Any:
    labels = read_idx(f, "labels")
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


class DataSet:
    """Images and labels, served in batches that run on from one epoch into the next."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = tf.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        # 1.15 reseeds NumPy's global generator here, from entropy if there is no seed at all.
        graph_seed, own_seed = tf.compat.v1.random.get_seed(seed)
        np.random.seed(graph_seed if seed is None else own_seed)
        dtype = tf.as_dtype(dtype).base_dtype
        if dtype not in (tf.uint8, tf.float32):
            raise ArgumentTypeError(f"Images cannot be {dtype.name}. Use tf.uint8 or tf.float32.")
        if not fake_data:
            if len(images) != len(labels):
                raise ConfigurationError(
                    f"There are {len(images)} images but {len(labels)} labels. Give one for each."
                )
            if reshape:
                images = _flattened(images)
            if dtype == tf.float32:
                images = images.astype(np.float32) * np.float32(1 / 255)
        self.one_hot = one_hot
        # Scripts assign to these names, to train on a subset.
        self._images, self._labels = images, labels
        self._num_examples = 10000 if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0

    @property
    def images(self) -> Any:
        return self._images

    @property
    def labels(self) -> Any:
        return self._labels

    @property
    def num_examples(self) -> int:
        return self._num_examples

    @property
    def epochs_completed(self) -> int:
        return self._epochs_completed

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[Any, Any]:
        if fake_data:
            label = [1, *[0] * 9] if self.one_hot else 0
            return [[1] * 784] * batch_size, [label] * batch_size
        if shuffle and not (self._epochs_completed or self._index_in_epoch):
            self._shuffle()
        left = self._num_examples - self._index_in_epoch
        if batch_size <= left:
            return self._take(batch_size)
        old_images, old_labels = self._take(left)
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        images, labels = self._take(batch_size - left)
        return np.concatenate([old_images, images]), np.concatenate([old_labels, labels])

    def _take(self, count: int) -> tuple[Any, Any]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch = rows.stop
        return self._images[rows], self._labels[rows]

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]


def _flattened(images: Any) -> Any:
    if images.ndim != 4 or images.shape[3] != 1:
        raise ConfigurationError(
            f"reshape=True needs images of the shape (count, rows, columns, 1), not "
            f"{images.shape}. Pass reshape=False."
        )
    count, rows, columns, _ = images.shape
    return images.reshape(count, rows * columns)


def read_data_sets(
    train_dir: Any,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = tf.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = DEFAULT_SOURCE_URL,
) -> Datasets:
    """The three splits. `source_url` is where the error for a missing file points."""
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in range(3)))
    paths = _find_files(os.fspath(train_dir), source_url or DEFAULT_SOURCE_URL)
    images, labels = _read_pair(paths[0], paths[1], one_hot)
    test = _read_pair(paths[2], paths[3], one_hot)
    if not 0 <= validation_size <= len(images):
        raise ConfigurationError(
            f"validation_size is {validation_size}, but {paths[0]} holds {len(images)} images. "
            f"Choose a size from 0 to {len(images)}."
        )
    train = images[validation_size:], labels[validation_size:]
    validation = images[:validation_size], labels[:validation_size]
    return Datasets(
        *(
            DataSet(*split, dtype=dtype, reshape=reshape, seed=seed)
            for split in (train, validation, test)
        )
    )


def load_mnist(train_dir: Any = "MNIST-data") -> Datasets:
    return read_data_sets(train_dir)


def _find_files(folder: str, source_url: str) -> list[str]:
    found, missing = [], []
    for name in _FILES:
        # Some unpacking tools write train-images.idx3-ubyte.
        spellings = (f"{name}.gz", name, name.replace("-idx", ".idx"))
        paths = (os.path.join(folder, spelling) for spelling in spellings)
        files = [path for path in paths if tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path)]
        if files:
            found.append(files[0])
        else:
            missing.append(spellings[0])
    if missing:
        where = folder if "://" in folder else os.path.abspath(folder)
        raise MissingFileError(
            f"The MNIST reader lacks {', '.join(missing)}, and does not download. "
            f"Get each from {source_url} and put it in {where}, gzipped or not."
        )
    return found


def _read_pair(images_path: str, labels_path: str, one_hot: bool) -> tuple[Any, Any]:
    with tf.io.gfile.GFile(images_path, "rb") as file:
        images = extract_images(file)
    with tf.io.gfile.GFile(labels_path, "rb") as file:
        labels = extract_labels(file, one_hot)
    if len(images) != len(labels):
        raise FileFormatError(
            f"{images_path} holds {len(images)} images, but {labels_path} holds {len(labels)} "
            "labels. Put files of the same split there."
        )
    return images, labels
