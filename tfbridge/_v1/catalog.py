"""Which 1.15 names tfbridge supplies, and what to use for the others. It needs no TensorFlow."""

from __future__ import annotations

import ast
import functools
from pathlib import Path
from typing import Iterable

from tfbridge._v1 import borrowed, inventory

_SUPPLIED = Path(__file__).parent / "supplied"

# Modules that 1.15 offers under more than one name.
ALIASES = {
    "compat.v1": "",
    "contrib.framework.nest": "python.util.nest",
    "contrib.framework.variables": "contrib.framework",
    "contrib.keras": "keras",
    "contrib.layers.initializers": "contrib.layers",
    "contrib.layers.layers": "contrib.layers",
    "contrib.layers.normalization": "contrib.layers",
    "contrib.layers.optimizers": "contrib.layers",
    "contrib.layers.regularizers": "contrib.layers",
    "contrib.slim.initializers": "contrib.layers",
    "contrib.slim.layers": "contrib.layers",
    "contrib.slim.losses": "contrib.losses",
    "contrib.slim.regularizers": "contrib.layers",
    "contrib.slim.utils": "contrib.layers.utils",
    "contrib.learn.preprocessing.categorical_vocabulary": "contrib.learn.preprocessing",
    "contrib.learn.preprocessing.text": "contrib.learn.preprocessing",
    "keras.api.keras": "keras",
    "pywrap_tensorflow": "python.pywrap_tensorflow",
    "standalone_keras.applications.mobilenetv2": "standalone_keras.applications.mobilenet_v2",
    **{
        f"{keras}.{old}": f"{keras}.{new}"
        for keras in ("keras", "standalone_keras")
        for new, olds in {
            "backend": "backend.common backend.tensorflow_backend",
            "engine": "engine.base_layer engine.input_layer engine.network engine.sequential "
            "engine.topology engine.training",
            "layers": "layers.advanced_activations layers.convolutional layers.core "
            "layers.convolutional_recurrent layers.cudnn_recurrent layers.embeddings layers.local "
            "layers.merge layers.noise layers.normalization layers.pooling layers.recurrent "
            "layers.wrappers",
            "losses": "objectives",
            "utils": "utils.data_utils utils.generic_utils utils.io_utils utils.layer_utils "
            "utils.np_utils utils.vis_utils",
        }.items()
        for old in olds.split()
    },
}

# Source modules, and the public module to look in for a name that the inventory cannot place.
FALLBACKS = {
    "contrib.eager.python.tfe": "contrib.eager",
    "contrib.framework.python.framework.checkpoint_utils": "contrib.framework",
    "contrib.framework.python.ops": "contrib.framework",
    "contrib.layers.python.layers": "contrib.layers",
    "contrib.layers.python.layers.utils": "contrib.layers.utils",
    "contrib.learn.python.learn": "contrib.learn",
    "contrib.legacy_seq2seq.python.ops.seq2seq": "contrib.legacy_seq2seq",
    "contrib.losses.python.losses.loss_ops": "contrib.losses",
    "contrib.rnn.python.ops.rnn": "contrib.rnn",
    "contrib.rnn.python.ops.rnn_cell": "contrib.rnn",
    "contrib.slim.python.slim": "contrib.slim",
    "contrib.training.python.training.hparam": "contrib.training",
    "python.keras": "keras",
    "python.layers.base": "layers",
    "python.layers.convolutional": "layers",
    "python.layers.core": "layers",
    "python.layers.normalization": "layers",
    "python.layers.pooling": "layers",
    "python.ops.rnn_cell": "nn.rnn_cell",
}

# Modules that can be imported from, though a function of the same name hides them.
HIDDEN_MODULES = {"contrib.framework.python.ops.arg_scope": "contrib.framework"}

_TREES = "Use sklearn.ensemble.GradientBoostingClassifier, or a sibling of it."
_COLUMNS = "Use the columns of tf.feature_column, with tf.feature_column.input_layer."
_LOSS_SCALE = "Wrap the optimizer in tf.train.experimental.MixedPrecisionLossScaleOptimizer."
_KERAS_FILES = "Use the model's `save` method, and tf.keras.models.load_model."
_TPU = "What only a real TPU can run has no stand-in."

# The longest prefix of a missing name, or of its place in 1.15's source, decides.
# tests/v1/test_advice.py follows each piece of advice.
ADVICE = {
    "contrib": (
        "TensorFlow 2 removed tf.contrib; docs/reference/v1-names.md lists what is supplied."
    ),
    "contrib.boosted_trees": _TREES,
    "contrib.cudnn_rnn.python.ops": (
        "Use the layer tf.contrib.cudnn_rnn.CudnnGRU or a sibling, which makes its own parameters."
    ),
    "contrib.factorization": "For clusters, use sklearn.cluster.KMeans.",
    "contrib.graph_editor": (
        "To copy a graph with other inputs, use tf.import_graph_def and its `input_map`."
    ),
    "contrib.layers.python.layers.embedding_ops.safe_embedding_lookup_sparse": (
        "Use tf.nn.safe_embedding_lookup_sparse."
    ),
    "contrib.layers.python.layers.feature_column": _COLUMNS,
    "contrib.layers.python.layers.feature_column_ops": _COLUMNS,
    "contrib.learn.python.learn.estimators": "Use tf.estimator.Estimator, or a canned estimator.",
    "contrib.mixed_precision": _LOSS_SCALE,
    **{
        f"contrib.opt.python.training.{module}_optimizer": (
            "It only coordinates the workers of a cluster, which one machine does not need."
        )
        for module in ("agn", "drop_stale_gradient", "elastic_average", "model_average")
    },
    "contrib.saved_model": _KERAS_FILES,
    "contrib.tensor_forest": _TREES,
    "contrib.tpu": _TPU,
    "estimator.BoostedTreesClassifier": _TREES,
    "estimator.BoostedTreesEstimator": _TREES,
    "estimator.BoostedTreesRegressor": _TREES,
    "examples": "Of TensorFlow's examples, only the MNIST reader is supplied.",
    "keras.experimental.LinearCosineDecay": "Use tf.train.linear_cosine_decay.",
    "keras.experimental.export_saved_model": _KERAS_FILES,
    "keras.experimental.load_from_saved_model": _KERAS_FILES,
    "keras.mixed_precision.experimental": _LOSS_SCALE,
    "keras.utils.HDF5Matrix": "Read the data with h5py.File, and give `fit` the arrays.",
    "tpu": _TPU,
}


def join(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


@functools.lru_cache(maxsize=None)
def supplied_modules() -> dict[str, Path]:
    """The source file of each supplied module, by its path below `tf`."""
    modules = {}
    for file in sorted(_SUPPLIED.rglob("*.py")):
        parts = file.relative_to(_SUPPLIED).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        if not any(part.startswith("_") for part in parts):
            modules[".".join(parts)] = file
    return modules


@functools.lru_cache(maxsize=None)
def supplied_names(module: str) -> tuple[str, ...]:
    """The `__all__` of a supplied module."""
    file = supplied_modules().get(module)
    for statement in ast.parse(file.read_bytes()).body if file else ():
        if (
            isinstance(statement, ast.Assign)
            and getattr(statement.targets[0], "id", "") == "__all__"
        ):
            return tuple(ast.literal_eval(statement.value))
    return ()


def is_supplied(path: str) -> bool:
    module, _, name = path.rpartition(".")
    return name in supplied_names(module)


def leads_to_alias(path: str) -> bool:
    return any(alias.startswith(f"{path}.") for alias in ALIASES)


def _longest_prefix(path: str, prefixes: Iterable[str]) -> str | None:
    return max((p for p in prefixes if f"{path}.".startswith(f"{p}.")), key=len, default=None)


def fallback(path: str) -> str | None:
    """The public path that stands in for one in a source module."""
    prefix = _longest_prefix(path, FALLBACKS)
    if prefix is None:
        return None
    public = FALLBACKS[prefix] + path[len(prefix) :]
    parent = public.rpartition(".")[0]
    # Any other module of contrib is itself a source module, and would lead back here.
    leads_back = inventory.is_inner(public) and parent not in (*supplied_modules(), *ALIASES)
    return None if leads_back else public


def homes(path: str) -> list[str]:
    """The paths at which to look for a name of `tensorflow.python` or `tf.contrib`, best first."""
    found = inventory.entry(path)
    if found is None:
        return []
    places = list(found.homes)
    if path.startswith("contrib."):
        # A package may supply the private names of its source modules.
        package = ".".join(path.split(".")[:2])
        exported = join(package, path.rpartition(".")[2])
        if inventory.entry(exported) is None:
            places.append(exported)
    # Of two public names for one object, the one whose behaviour tfbridge restores counts.
    return sorted(places, key=lambda place: not is_supplied(place))


def why_missing(path: str) -> str:
    """The message for a name that neither TensorFlow nor tfbridge has."""
    if inventory.lacks(path):
        return (
            f"tf.{path} is not in this TensorFlow, and 1.15 does not have it either. Check the "
            "spelling; a name that 1.15 itself had dropped is not brought back."
        )
    if any(map(borrowed.is_lent, homes(path))) and not borrowed.is_installed():
        return f"tf.{path} comes from the tf-slim package. Run: pip install tf-slim"
    message = f"tf.{path} is not in this TensorFlow, and tfbridge does not supply it."
    prefixes = [_longest_prefix(place, ADVICE) or "" for place in (path, *homes(path))]
    return f"{message} {ADVICE.get(max(prefixes, key=len), '')}".rstrip()
