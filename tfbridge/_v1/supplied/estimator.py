"""The names of Estimator's modes, which need no tensorflow-estimator: other scripts use them too."""

from tfbridge._v1.upstream import upstream

__all__ = ["ModeKeys"]

ModeKeys = upstream("python.saved_model.model_utils.mode_keys.EstimatorModeKeys")
