"""The names of Estimator's modes, which work without the tensorflow-estimator package."""

from tfbridge._v1.upstream import upstream

__all__ = ["ModeKeys"]

ModeKeys = upstream("python.saved_model.model_utils.mode_keys.EstimatorModeKeys")
