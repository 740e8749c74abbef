"""Runs the calls of sweep_cases.txt, and says what each gave on ordinary and edge inputs.

An input's name is its kind and then its shape, one character for each axis, where `v` is 35: long
enough for vector instructions, with a remainder. So `f34` holds floats in 3 rows of 4.

    f g  floats      w z  floats that are never made empty    p q  floats in (0, 1)    d  doubles
    i    indices     s    sorted indices      n k  integers but 0      u  bytes      b  booleans
    t    strings     a    a positive definite matrix
"""

import functools
import inspect
import re
import zlib
from pathlib import Path

import numpy as np

import tfbridge.v1 as tf

INPUT = re.compile(r"([fgwzpqdisnkubta])([0-9v]*)")
FLOATS = "fgwzpqd"
# Each edge, with the kinds of input that it changes.
EDGES = {
    "nan": FLOATS,
    "inf": FLOATS,
    "ties": FLOATS,
    "large": "fgwzd",
    "beyond": "is",
    "negative": "is",
}
ERRORS = (
    tf.errors.OpError,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    NotImplementedError,
)
EMPTIED = "fgpqdisnkbt"


def cases():
    """Each call as text, by its name: `("abs", "@(fv)")`."""
    text = re.sub(r"(?m)^#.*", "", Path(__file__).with_name("sweep_cases.txt").read_text())
    for entry in filter(None, text.replace("\n    ", " ").splitlines()):
        call, _, names = entry.rpartition(" -> ")
        yield from ((name, call) for name in names.split())


def resolve(name):
    return functools.reduce(getattr, name.split("."), tf)


def values(name, edge):
    kind, axes = INPUT.fullmatch(name).groups()
    shape = [35 if axis == "v" else int(axis) for axis in axes]
    if edge == "empty" and kind in EMPTIED and shape:
        shape[0] = 0
    draws = np.random.RandomState(zlib.crc32(name.encode())).uniform(0.05, 0.95, shape)
    if kind in FLOATS:
        return _floats(kind, np.array(draws), edge)
    if kind in "is":
        indices = np.array(draws * 3, np.int32)
        flat = indices.reshape(-1)
        flat[:] = np.sort(flat) if kind == "s" else flat
        if edge in ("beyond", "negative"):
            flat[-1 if edge == "beyond" else 0] = 7 if edge == "beyond" else -1
        return indices
    if kind in "nk":
        return np.array(np.floor(draws * 14 - 7) + (draws >= 0.5), np.int32)
    if kind == "t":
        return np.array(["a b,c", "", " Ab  é ", ",a,,", "12"][: shape[0]], object)
    if kind == "a":
        return (draws @ draws.T + np.eye(shape[0])).astype(np.float32)
    return np.array(draws > 0.5) if kind == "b" else np.array(draws * 255, np.uint8)


def _floats(kind, draws, edge):
    result = np.array(draws if kind in "pq" else draws * 4 - 2)
    flat, shift = result.reshape(-1), int(kind in "gzq")
    # Early and late places, of which two inputs share only the middle one.
    places = np.array([1 + shift, flat.size // 2, flat.size - 1 - shift][: flat.size]) % max(
        flat.size, 1
    )
    if edge == "nan":
        flat[places] = np.nan
    elif edge == "inf":
        flat[places] = [np.inf, -np.inf, np.inf][: flat.size]
    elif edge == "ties":
        flat[:] = np.round(flat * 2) / 2 + 0.0
    elif edge == "large" and kind in EDGES[edge]:
        flat *= 60
    return result.astype(np.float64 if kind == "d" else np.float32)


def _trained(optimizer, start, slope):
    """A variable with a dense gradient and one with a sparse gradient, after an update."""
    dense, rows = tf.Variable(start, name="dense"), tf.Variable(start, name="rows")
    loss = tf.reduce_sum(dense * slope) + tf.reduce_sum(tf.gather(rows, [0, 2, 0]) * slope)
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, optimizer.minimize(loss))
    return []


def _averaged(average, start):
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, average.apply([start * 2]))
    return []


def _streamed(metric):
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, metric[1])
    return metric[0]


def _after(check):
    with tf.control_dependencies([check]):
        return tf.identity(1.0)


def _wave(shape, dtype=tf.float32, partition_info=None):
    shape = tf.TensorShape(shape).as_list()
    return tf.constant(np.sin(np.arange(np.prod(shape)) + 1).reshape(shape), dtype)


_FEATURE = tf.train.Feature(int64_list=tf.train.Int64List(value=[3, 4]))
HELPERS = {
    "tf": tf,
    "np": np,
    "after": _after,
    "averaged": _averaged,
    "streamed": _streamed,
    "trained": _trained,
    "long": lambda x: tf.cast(x, tf.int64),
    "ref": lambda x: tf.Variable(x),
    "resource": lambda x: tf.Variable(x, use_resource=True),
    "sparse": lambda x: tf.SparseTensor([[0, 0], [0, 2], [0, 3], [2, 1], [2, 2]], x, [3, 4]),
    "boxes": [[0.1, 0.1, 0.5, 0.5], [0.1, 0.15, 0.5, 0.55], [0.4, 0.4, 0.9, 0.8]],
    "example": tf.train.Example(features={"feature": {"a": _FEATURE}}).SerializeToString(),
    "features": {"a": tf.VarLenFeature(tf.int64), "b": tf.FixedLenFeature([], tf.float32, 2.0)},
}


def _inputs_of(call):
    words = re.findall(r"(?<![\w.\"])\w+", re.sub(r"\"[^\"]*\"|lambda [^:]*:", "", call))
    bound = re.findall(r"\w+", " ".join(re.findall(r"lambda ([^:]*):", call)))
    return sorted({word for word in words if INPUT.fullmatch(word)} - set(bound))


def _leaves(result):
    if isinstance(result, (tf.SparseTensor, tf.IndexedSlices)):
        return [result.indices, result.values]
    if isinstance(result, tf.RaggedTensor):
        return [result.flat_values, *result.nested_row_splits]
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    if isinstance(result, (list, tuple)):
        return [leaf for part in result for leaf in _leaves(part)]
    if isinstance(result, tf.TensorShape):
        return [tf.constant(result.as_list())]
    return [] if result is None else [tf.convert_to_tensor(result)]


# TensorFlow reads an op's code object to word its errors, and does not keep that object alive.
_compiled = functools.lru_cache(maxsize=None)(lambda code: compile(code, "<sweep>", "eval"))


def _build(name, call, edge, named=()):
    inputs = {}
    for word in _inputs_of(call):
        value = values(word, edge)
        dtype = tf.string if value.dtype == object else value.dtype
        inputs[word] = tf.placeholder(dtype, value.shape, f"input_{word}")
    is_method = name.startswith(".")
    function = None if is_method else functools.partial(resolve(name), **dict(named))
    code = call.replace("@", name[1:] if is_method else "function")
    with tf.variable_scope(tf.get_variable_scope(), initializer=_wave):
        return inputs, _leaves(eval(_compiled(code), {**HELPERS, **inputs, "function": function}))


def _gradients(outputs, inputs):
    """Of an uneven sum of the outputs, so that no gradient is 0 by symmetry."""
    sources = [x for x in (*inputs.values(), *tf.trainable_variables()) if x.dtype.is_floating]
    outputs = [y for y in outputs if y.dtype.is_floating or y.dtype.is_complex]
    if not sources or not outputs:
        return []
    weights = []
    for y in outputs:
        if y.shape.is_fully_defined():
            weights.append(_wave(y.shape, y.dtype.base_dtype))
        else:
            weights.append(None if y.dtype.is_floating else tf.ones_like(y))
    found = tf.gradients(outputs, sources, weights)
    return [tf.convert_to_tensor(gradient) for gradient in found if gradient is not None]


def _attempt(action, *arguments):
    """The result, or the kind of error that a script would catch."""
    try:
        return action(*arguments)
    except ERRORS as error:
        return next(kind.__name__ for kind in ERRORS if isinstance(error, kind))


def _run(name, call, edges):
    built = _attempt(_build, name, call, edges[0])
    if isinstance(built, str):
        return {edges[0]: built}
    inputs, outputs = built
    state = sorted(tf.global_variables(), key=lambda variable: variable.name)
    seen = {}
    if edges[0] == "ordinary":
        seen["names"] = " ".join(y.name for y in outputs)
        seen["types"] = " ".join(f"{y.dtype.name}{_static_shape(y)}" for y in outputs)
        seen["variables"] = " ".join(v.op.name for v in (*state, *tf.local_variables()))
    gradients = _attempt(_gradients, outputs, inputs)
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    starts = [variable.initializer for variable in (*state, *tf.local_variables())]
    fetches = [*outputs, *state] if updates else outputs

    def evaluate(fetches, feed):
        for step in filter(None, (starts, updates, updates)):
            session.run(step, feed)
        return session.run(fetches, feed)

    with tf.Session() as session:
        for edge in edges:
            feed = {x: values(word, edge) for word, x in inputs.items()}
            can_differentiate = not isinstance(gradients, str)
            both = _attempt(evaluate, [fetches, gradients if can_differentiate else []], feed)
            if isinstance(both, str):
                both = _attempt(evaluate, fetches, feed), both
            seen[edge] = both[0]
            if gradients and not isinstance(both[0], str):
                seen[f"{edge} gradient"] = both[1] if can_differentiate else gradients
    return seen


def _static_shape(tensor):
    return "?" if tensor.shape.ndims is None else str(tensor.shape.as_list()).replace(" ", "")


def _takes_a_name(name):
    if name.startswith(".") or "__" in name or inspect.isclass(resolve(name)):
        return False
    return "name" in inspect.signature(resolve(name)).parameters


def observe(name, call, skipped=()):
    """By aspect, such as "names" or "nan gradient": a text, or a list of arrays."""
    words = _inputs_of(call)
    kinds = {word[0] for word in words}
    edges = [
        edge for edge, changed in EDGES.items() if kinds & set(changed) and edge not in skipped
    ]
    with tf.Graph().as_default():
        seen = _run(name, call, ["ordinary", *edges])
    if "empty" not in skipped and any(word[0] in EMPTIED and word[1:] for word in words):
        with tf.Graph().as_default():
            seen.update(_run(name, call, ["empty"]))
    return {**seen, **given_name(name, call)} if "names" in seen else seen


def given_name(name, call):
    if not _takes_a_name(name):
        return {}
    with tf.Graph().as_default():
        built = _attempt(_build, name, call, "ordinary", {"name": "y"})
    return {"given name": built if isinstance(built, str) else " ".join(y.name for y in built[1])}


def digest(observed):
    """Of each array, a checksum of all that must be exact, and an uneven sum of the rest."""
    if isinstance(observed, str):
        return observed
    exact, total, size = [], 0.0, 0.0
    for array in map(np.asarray, observed):
        exact.append(array.shape)
        if array.dtype.kind not in "fc":
            exact.append(array.tolist())
            continue
        flat = np.concatenate([array.real.ravel(), array.imag.ravel()]).astype(float)
        is_finite = np.isfinite(flat)
        exact.append([(int(at), str(flat[at])) for at in np.flatnonzero(~is_finite)])
        terms = np.arcsinh(np.where(is_finite, flat, 0)) * (1.5 + np.sin(np.arange(flat.size)))
        total, size = total + terms.sum(), size + np.abs(terms).sum()
    return [zlib.crc32(ascii(exact).encode()) % 10**6, round(float(total), 4), round(float(size))]
