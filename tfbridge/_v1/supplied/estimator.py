"""The names of Estimator's modes, which scripts without an Estimator use too."""

from tfbridge._v1.upstream import upstream

__all__ = ["ModeKeys"]


class _ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"


ModeKeys = upstream("estimator.ModeKeys") or _ModeKeys
