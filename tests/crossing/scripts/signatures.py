"""Prints the parameters of each given name below `tf`."""

import functools
import json
import sys

import tensorflow as tf
from tensorflow.python.util import tf_inspect


def parameters(name):
    found = functools.reduce(getattr, name.split("."), tf)
    if hasattr(found, "_fields"):
        return found._fields
    functions = [kind.__init__ for kind in found.__mro__] if isinstance(found, type) else [found]
    specs = map(tf_inspect.getfullargspec, functions)
    names = next(spec.args for spec in specs if spec.args[1:] or not spec.varargs)
    return [each for each in names if each not in ("self", "cls")]


print(json.dumps({name: parameters(name) for name in sys.argv[1:]}))
