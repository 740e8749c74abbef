"""`tf.contrib.learn`, without its estimators."""

from tfbridge.errors import ConfigurationError

__all__ = ["ModeKeys"]


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"

    @classmethod
    def validate(cls, key: str) -> None:
        modes = (cls.TRAIN, cls.EVAL, cls.INFER)
        if key not in modes:
            raise ConfigurationError(f"{key!r} is not a mode. Use one of {modes}.")
