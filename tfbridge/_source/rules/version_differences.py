"""TB301: the differences between versions that show in source, worded as the loop's warnings."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfbridge._source import guards
from tfbridge._source.findings import Diagnostic, Edit, Stops
from tfbridge._source.tree import Tree, argument, dotted, method, text_of
from tfbridge._tf.differences import DIFFERENCES

_OPTIMIZER = re.compile(
    r"(?i)(?:keras\.)?optimizers\.(sgd|rmsprop|adagrad|adadelta|adam|adamax|nadam|ftrl)"
)
_COSINE = re.compile(r"keras\.losses\.(cosine(_similarity|_proximity)?|CosineSimilarity)")
_BY_NAME = {"rmsprop": "rmsprop-epsilon", "nadam": "nadam-schedule", "adagrad": "adagrad-start"}


def diagnostics(tree: Tree) -> Iterator[Diagnostic]:
    """Each difference once in a file. `tfbridge.v1` has removed them from its own names."""
    if any(name.startswith("tfbridge.v1") for _, _, name in tree.imports):
        return
    found = [(n, "cosine-sign") for n, _ in tree.references() if _COSINE.fullmatch(tree.tf_name(n))]
    found += [(call, key) for call in tree.calls for key in _keys(tree, call)]
    for key, node in {key: node for node, key in reversed(found)}.items():
        row = DIFFERENCES[key]
        message = f"[{key}] {row.subject}. {row.differs} {row.remedy}"
        is_refused = key == "lr-argument" and _gets_keras_3(tree, node)
        yield Diagnostic(node, "TB301", message, Stops.WITHOUT_V1 if is_refused else Stops.NEVER)


def _gets_keras_3(tree: Tree, call: cst.CSTNode) -> bool:
    """In a program for TF2, and where no `try` or version test allows for that."""
    name = tree.full_name(getattr(call, "func", call))
    is_tried = any(isinstance(outer, cst.Try) for outer in tree.around(call))
    is_guarded = is_tried or guards.is_guarded(tree, call, lambda _: False)
    is_older = ".python." in name or ".v1." in name or tree.mentions("TF_USE_LEGACY_KERAS")
    return not (is_guarded or is_older)


def _is_set(node: cst.CSTNode) -> bool:
    is_zero = isinstance(node, (cst.Integer, cst.Float)) and not node.evaluated_value
    return node is not None and not is_zero


def _keys(tree: Tree, call: cst.Call) -> Iterator[str]:
    name = tree.tf_name(call)
    last, optimizer = name.rpartition(".")[2], _OPTIMIZER.fullmatch(name)
    if optimizer:
        yield from _optimizer_keys(call, optimizer[1].lower())
    elif method(call) == "compile" and not tree.full_name(call.func):
        chosen = text_of(argument(call, "optimizer", 0)).lower()
        if chosen in _BY_NAME:
            yield _BY_NAME[chosen]
        if text_of(argument(call, "loss", 1)).startswith("cosine"):
            yield "cosine-sign"
    if not name.startswith(("keras.", "losses.")):
        return
    has_default = argument(call, "recurrent_activation") is None
    is_recurrent = re.fullmatch(r"(LSTM|GRU)(Cell)?|ConvLSTM2D", last)
    if (is_recurrent and has_default) or any(text_of(a.value) == "hard_sigmoid" for a in call.args):
        yield "hard-sigmoid"
    reduction = argument(call, "reduction")
    if last == "Huber" and re.search(r"(?i)\b(sum|none)$", text_of(reduction) or dotted(reduction)):
        yield "huber-sum"
    if last == "l1_l2" and not call.args:
        yield "l1-l2-defaults"
    if dotted(argument(call, "from_logits")) == "True" and _ends_in_probabilities(tree):
        yield "logits-twice"


def _optimizer_keys(call: cst.Call, kind: str) -> Iterator[str]:
    if argument(call, "lr") is not None:
        yield "lr-argument"
    if _is_set(argument(call, "decay")):
        yield "optimizer-decay"
    if type(argument(call, "learning_rate", 0)) is cst.Lambda:
        yield "callable-rate"
    if kind == "nadam" or (kind == "rmsprop" and not _is_set(argument(call, "momentum", 2))):
        yield _BY_NAME[kind]


def _ends_in_probabilities(tree: Tree) -> bool:
    """Whether the file's one model is a list of layers with a softmax or sigmoid last."""
    if "probabilities" not in tree.memory:
        models = [c for c in tree.calls if tree.tf_name(c).endswith((".Sequential", ".Model"))]
        layers = argument(models[0], "layers", 0) if len(models) == 1 else None
        last = (
            layers.elements[-1].value if isinstance(layers, cst.List) and layers.elements else None
        )
        given = [text_of(arg.value) for arg in getattr(last, "args", ())]
        tree.memory["probabilities"] = bool({"softmax", "sigmoid"}.intersection(given))
    return tree.memory["probabilities"]


def rate_edits(tree: Tree) -> Iterator[Edit]:
    """`lr=` becomes `learning_rate=`. 1.15's private optimizers know only the old spelling."""
    for call in tree.calls:
        rate, is_private = argument(call, "lr"), ".python." in tree.full_name(call.func)
        is_clear = argument(call, "learning_rate", 0) is None and not any(a.star for a in call.args)
        if rate and is_clear and not is_private and _OPTIMIZER.fullmatch(tree.tf_name(call)):
            yield tree.replace(tree.parent[rate].keyword, "learning_rate")
