"""Says whether a file's plain `tf.` names mean 1.15's or TF2's. It imports no TensorFlow.

`tf_upgrade_v2` leaves a program that still needs a graph, but in which `tf.nn.dropout(x, 0.1)`
drops a tenth. Code for 1.14 and 1.15 also writes `tf.compat.v1`, and there it keeps a tenth.
"""

from __future__ import annotations

import ast
import enum
import re
from typing import Iterable, Iterator, NamedTuple

from tfbridge._v1.availability import Kind, availability
from tfbridge._v1.usage import Usage

# These mean the same in both kinds of file, since graph code has only one version of them.
SHARED = ("contrib", "estimator", "examples", "keras", "python")


class Meaning(enum.Enum):
    TF1 = enum.auto()
    TF2 = enum.auto()
    UNCLEAR = enum.auto()  # There are hints of TF2, and no proof. It is treated as 1.15's.


class Ambiguity(NamedTuple):
    """A function that takes the same call in both versions, and computes something else."""

    differs: str
    positional: int = 0  # The call is ambiguous only with this many unnamed arguments,
    settled_by: tuple[str, int] = ("", 99)  # and without this one, by name or position.

    def applies(self, unnamed: int, keywords: Iterable[str | None]) -> bool:
        keyword, position = self.settled_by
        return self.positional <= unnamed <= position and keyword not in keywords


_NORMAL = Ambiguity("The default `stddev` is 1 on 1.15 and 0.05 on TF2", settled_by=("stddev", 1))
_UNIFORM = Ambiguity(
    "The default range is 0 to 1 on 1.15 and -0.05 to 0.05 on TF2", settled_by=("maxval", 1)
)
AMBIGUOUS = {
    "nn.dropout": Ambiguity("Its second argument is the share kept on 1.15, and dropped on TF2", 2),
    "image.resize": Ambiguity("It samples at the pixels' corners on 1.15, and centres on TF2"),
    "losses.mean_squared_error": Ambiguity(
        "It averages everything on 1.15, and the last axis on TF2", 2, ("weights", 2)
    ),
    "nn.ctc_beam_search_decoder": Ambiguity(
        "It merges repeated labels on 1.15, and not on TF2", settled_by=("merge_repeated", 4)
    ),
    "random.poisson": Ambiguity("It takes the rate first on 1.15, and the shape on TF2", 1),
    "initializers.random_normal": _NORMAL,
    "initializers.random_uniform": _UNIFORM,
    "initializers.truncated_normal": _NORMAL,
    "random_normal_initializer": _NORMAL,
    "random_uniform_initializer": _UNIFORM,
}
_KEYWORDS_OF_1X = {
    *("align_corners", "dim", "dimension", "filter", "keep_dims", "keep_prob"),
    *("partition_strategy", "reduction_indices", "squeeze_dims"),
}
# The converter names these first arguments, which people seldom do.
_NAMED_BY_CONVERTER = re.compile(
    r"(math\.)?reduce_\w+:input_tensor|(shape|size|argm(ax|in)|nn\.conv2d|nn\.max_pool2d):input"
    r"|transpose:a|(pad|norm|boolean_mask):tensor|convert_to_tensor:value|gradients:ys|cond:pred"
    r"|nn\.embedding_lookup:params|nn\.moments:x|while_loop:cond"
)


class Evidence(NamedTuple):
    """What one file shows. `meaning` is None if it shows nothing."""

    meaning: Meaning | None
    ambiguous: list[tuple[int, str]]  # The line and the name of each call that could be either.
    is_contradictory: bool = False


def plain_path(name: str) -> str:
    """The path below `tf` of a name that has one meaning in each version; else empty."""
    top, _, path = name.partition(".")
    return path if top == "tensorflow" and path.split(".")[0] not in ("compat", *SHARED) else ""


def doubt(path: str) -> str:
    return (
        f"Nothing shows for sure which TensorFlow this tf.{path} is written for, so it gets "
        f"1.15's meaning. {AMBIGUOUS[path].differs}. Write tf.compat.v1.{path} or "
        f"tf.compat.v2.{path} to say which."
    )


def evidence(usage: Usage) -> Evidence:
    calls = [(plain_path(name), call) for name, call in usage.calls if plain_path(name)]
    unsettled = [(path, call) for path, call in calls if _is_ambiguous(path, call)]
    ambiguous = sorted((call.lineno, path) for path, call in unsettled)
    keywords = {keyword.arg for _, call in calls for keyword in call.keywords}
    paths = {plain_path(use.name) for use in usage.uses if not use.is_guarded} - {""}
    kinds = {availability(path).kind for path in paths}
    rates = [rate for path, call in calls if path == "nn.dropout" for rate in _rates(call, usage)]
    # The converter writes `1 - (keep)`, where a person brackets only `1 - (a * b)`.
    is_converted = any(not isinstance(rate, (ast.BinOp, ast.IfExp, ast.BoolOp)) for rate in rates)
    if Kind.ONLY_TF1 in kinds or keywords & _KEYWORDS_OF_1X:
        return Evidence(Meaning.TF1, ambiguous, is_contradictory=is_converted)
    names = {use.name for use in usage.uses}
    has_compat = any(f"{name}.".startswith("tensorflow.compat.v1.") for name in names)
    named = (f"{path}:{keyword.arg}" for path, call in calls for keyword in call.keywords)
    # The converter leaves no ambiguous call but a resize, and a dropout with its own mark.
    is_tidy = sum(path != "image.resize" for path, _ in unsettled) <= len(rates)
    looks_converted = (
        has_compat and is_tidy and (rates or any(map(_NAMED_BY_CONVERTER.match, named)))
    )
    # A person may still write that mark, so without `tf.compat.v1` it is only a hint.
    if (is_converted and has_compat) or looks_converted:
        return Evidence(Meaning.TF2, ambiguous)
    if any(name.startswith(("tensorflow.contrib", "tfbridge.v1")) for name in names):
        return Evidence(Meaning.TF1, ambiguous)
    if Kind.ONLY_TF2 in kinds:
        return Evidence(Meaning.TF2, ambiguous)
    return Evidence(Meaning.UNCLEAR if has_compat or rates else None, ambiguous)


def decide(own: Evidence, program: Iterable[Evidence]) -> Meaning:
    """A file that proves nothing itself goes with the rest of its program, if that agrees."""
    if own.is_contradictory:
        return Meaning.UNCLEAR
    if own.meaning in (Meaning.TF1, Meaning.TF2):
        return own.meaning
    found: set[Meaning | None] = {own.meaning}
    for other in program:
        found.add(other.meaning)
        if Meaning.TF1 in found and not own.ambiguous:
            return Meaning.TF1
    proven = [meaning for meaning in (Meaning.TF1, Meaning.TF2) if meaning in found]
    if len(proven) == 1:
        return proven[0]
    return Meaning.UNCLEAR if proven or Meaning.UNCLEAR in found else Meaning.TF1


def _is_ambiguous(path: str, call: ast.Call) -> bool:
    keywords = [keyword.arg for keyword in call.keywords]
    return path in AMBIGUOUS and AMBIGUOUS[path].applies(len(call.args), keywords)


def _rates(call: ast.Call, usage: Usage) -> Iterator[ast.expr]:
    """The `keep` of a dropout whose rate is written `1 - (keep)`."""
    for rate in (*call.args[1:2], *(k.value for k in call.keywords if k.arg == "rate")):
        if isinstance(rate, ast.BinOp) and usage.text_from(rate).startswith(b"1 - ("):
            yield rate.right
