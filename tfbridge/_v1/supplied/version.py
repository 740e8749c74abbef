"""The version of the API, which is what 1.x scripts test. `tensorflow.__version__` stays true."""

__all__ = ["VERSION"]

VERSION = "1.15.5"
