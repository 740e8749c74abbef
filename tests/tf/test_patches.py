"""Patches are reversed: a scoped one at the end of its block, and a lasting one on request."""

import subprocess
import sys

import pytest

from tfbridge._tf import patches


@pytest.fixture
def patch():
    made = patches.Patch("A class of this test", patches.PROCESS, "To be undone")
    yield made
    made.undo()
    patches.REGISTER.remove(made)


class Base:
    size = 1


class Derived(Base):
    colour = "red"


def test_undo_restores_own_and_inherited_attributes_and_lists(patch):
    items = ["old"]
    patch.set(Derived, "colour", "green")
    patch.set(Derived, "colour", "blue")
    patch.set(Derived, "size", 2)
    patch.insert(items, 0, "new")
    assert (Derived.colour, Derived.size, items) == ("blue", 2, ["new", "old"])
    patch.undo()
    assert (Derived.colour, items) == ("red", ["old"])
    assert "size" not in vars(Derived)
    assert not patch.is_applied


def test_a_scoped_patch_is_reversed_after_an_error(patch):
    with pytest.raises(KeyError), patch.scoped(Derived, "colour", "green"):
        raise KeyError(Derived.colour)
    assert Derived.colour == "red"


UNDO_ALL = """
import tensorflow as tf
from tfbridge._tf import private

def state():
    return private.autograph_config.CONVERSION_RULES, vars(private.ops).get("_TENSOR_LIKE_TYPES")

before = state()
import tfbridge
from tfbridge._tf import patches

bases = tfbridge.LoopSession.__bases__
for _ in range(2):  # A later loop makes again the patches that it needs.
    with tfbridge.LoopSession() as loop:
        assert loop.function(lambda n: tf.constant(2.0) * n)(3.0) == 6
    assert state() != before and tfbridge.LoopSession.__bases__ != bases
    patches.undo_all()
    assert state() == before and tfbridge.LoopSession.__bases__ == bases
    assert not any(patch.is_applied for patch in patches.REGISTER)
"""


def test_undo_all_leaves_tensorflow_as_it_was(tmp_path):
    # In a process of its own, since other tests rely on the patches.
    script = tmp_path / "undo.py"
    script.write_text(UNDO_ALL)
    done = subprocess.run([sys.executable, str(script)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
