"""The quick environments show that their tests need no TensorFlow only if they have none."""

import importlib.util
import os

import pytest


@pytest.mark.skipif(
    os.environ.get("TFBRIDGE_CLAIM_TENSORFLOW") != "none", reason="It is for the quick environments"
)
def test_tensorflow_is_not_installed():
    assert importlib.util.find_spec("tensorflow") is None
