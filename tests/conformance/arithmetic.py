"""What each named loss and metric means, in NumPy. Each gives one value for each sample."""

import numpy as np

EPSILON = 1e-7


def _clip(p):
    return np.clip(p, EPSILON, float(np.float32(1 - EPSILON)))


def _margin(y, p):
    signs = 2 * y - 1 if np.isin(y, (0, 1)).all() else y
    return np.maximum(1 - signs * p, 0)


def _huber(y, p):
    size = np.abs(p - y)
    return np.where(size <= 1, size**2 / 2, size - 0.5).mean(-1)


def _log_error(y, p):
    return np.square(np.log1p(np.maximum(y, EPSILON)) - np.log1p(np.maximum(p, EPSILON))).mean(-1)


def _divergence(y, p):
    y, p = np.clip(y, EPSILON, 1), np.clip(p, EPSILON, 1)
    return (y * np.log(y / p)).sum(-1)


def cosine(y, p):
    return (y * p).sum(-1) / np.linalg.norm(y, axis=-1) / np.linalg.norm(p, axis=-1)


def _binary(y, p):
    p, above_one = _clip(p), float(np.float32(1 + EPSILON))
    return -(y * np.log(p + EPSILON) + (1 - y) * np.log(above_one - p)).mean(-1)


def _sparse(ids, p):
    return -np.log(picked(ids, _clip(p)) / _clip(p).sum(-1))


def picked(ids, values):
    return np.take_along_axis(values, ids.astype(int)[..., None], -1)[..., 0]


LOSSES = {
    "mean_squared_error": lambda y, p: np.square(p - y).mean(-1),
    "mean_absolute_error": lambda y, p: np.abs(p - y).mean(-1),
    "mean_absolute_percentage_error": lambda y, p: 100 * np.abs(1 - p / y).mean(-1),
    "mean_squared_logarithmic_error": _log_error,
    "huber": _huber,
    "log_cosh": lambda y, p: np.log(np.cosh(p - y)).mean(-1),
    "hinge": lambda y, p: _margin(y, p).mean(-1),
    "squared_hinge": lambda y, p: np.square(_margin(y, p)).mean(-1),
    "categorical_hinge": lambda y, p: np.maximum(1 + ((1 - y) * p).max(-1) - (y * p).sum(-1), 0),
    "kl_divergence": _divergence,
    "poisson": lambda y, p: (p - y * np.log(p + EPSILON)).mean(-1),
    "cosine_similarity": lambda y, p: -cosine(y, p),
    "binary_crossentropy": _binary,
    "categorical_crossentropy": lambda y, p: -(y * np.log(_clip(p / p.sum(-1)[..., None]))).sum(-1),
    "sparse_categorical_crossentropy": _sparse,
}


def _log_softmax(logits):
    return logits - np.logaddexp.reduce(logits, -1)[..., None]


# The crossentropy of a softmax or sigmoid, from its input: nothing is clipped.
FROM_LOGITS = {
    "binary_crossentropy": lambda y, z: (np.logaddexp(0, z) - y * z).mean(-1),
    "categorical_crossentropy": lambda y, z: -(y * _log_softmax(z)).sum(-1),
    "sparse_categorical_crossentropy": lambda ids, z: -picked(ids, _log_softmax(z)),
}


def _in_top_five(ids, p):
    return (np.argsort(-p)[..., :5] == ids[..., None]).any(-1)


METRICS = {
    **LOSSES,
    "cosine_similarity": cosine,
    "binary_accuracy": lambda y, p: (y == (p > 0.5)).mean(-1),
    "categorical_accuracy": lambda y, p: y.argmax(-1) == p.argmax(-1),
    "sparse_categorical_accuracy": lambda ids, p: ids == p.argmax(-1),
    "top_k_categorical_accuracy": lambda y, p: _in_top_five(y.argmax(-1), p),
    "sparse_top_k_categorical_accuracy": _in_top_five,
}


def _count(truth, guess):
    return lambda y, p, w: (w[:, None] * ((y == truth) & ((p > 0.5) == guess))).sum()


def _area(y, p, w):
    """The chance that a positive scores higher than a negative."""
    w = np.broadcast_to(w[:, None], y.shape)
    wins = p[y == 1][:, None] > p[y == 0]
    return np.average(wins, weights=np.outer(w[y == 1], w[y == 0]))


def _share_of_hits(misses):
    return lambda *batch: 1 / (1 + misses(*batch) / _count(1, True)(*batch))


# These are no mean over samples. They take the weights too.
BATCH_METRICS = {
    "root_mean_squared_error": lambda y, p, w: np.average(((p - y) ** 2).mean(-1), None, w) ** 0.5,
    "true_positives": _count(1, True),
    "true_negatives": _count(0, False),
    "false_positives": _count(0, True),
    "false_negatives": _count(1, False),
    "precision": _share_of_hits(_count(0, True)),
    "recall": _share_of_hits(_count(1, False)),
    "auc": _area,
}


def slope(function, point, step):
    """The gradient of a scalar function, by central differences."""
    nudges = step * np.eye(point.size).reshape(-1, *point.shape)
    rises = [function(point + nudge) - function(point - nudge) for nudge in nudges]
    return np.reshape(rises, point.shape) / (2 * step)
