"""Describes the public interface as JSON. Run it with a release on PYTHONPATH to record that one.

python tests/released/interface.py > tests/released/interface-0.1.0.json
"""

import argparse
import importlib
import inspect
import json
from pathlib import Path

import tfbridge
from tfbridge import _cli

MODULES = ("tfbridge", "tfbridge.errors", "tfbridge.logs", "tfbridge.testing")
SPECIAL = ("__init__", "__enter__", "__exit__", "__float__", "__format__", "__bool__")


def parameters(function):
    """The name, kind and default of each parameter."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def members(kind):
    """What tfbridge's own classes give this one: a method's parameters, or None."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("tfbridge"):
            for name, value in vars(base).items():
                if name in SPECIAL or not name.startswith("_"):
                    found[name] = parameters(value) if inspect.isfunction(value) else None
    return found


def names():
    found = {}
    for module in map(importlib.import_module, MODULES):
        own = [
            name
            for name, value in vars(module).items()
            if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
        ]
        for name in getattr(module, "__all__", own):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(value) if inspect.isfunction(value) else None
            if inspect.isclass(value):
                found.update({f"{path}.{key}": item for key, item in members(value).items()})
    # Only a loop makes a Step.
    found.pop("tfbridge.Step.__init__", None)
    return found


def bases():
    """The classes by which each error and warning can be caught."""
    errors = vars(importlib.import_module("tfbridge.errors"))
    return {
        name: [base.__name__ for base in kind.__mro__]
        for name, kind in errors.items()
        if inspect.isclass(kind) and issubclass(kind, Exception)
    }


def flags():
    (commands,) = [a for a in _cli._parser()._actions if isinstance(a, argparse._SubParsersAction)]
    return {
        f"{command} {flag}": {"takes_value": action.nargs != 0, "choices": action.choices or []}
        for command, parser in commands.choices.items()
        for action in parser._actions
        for flag in action.option_strings
    }


def stored_modules():
    """Users' pickles and saved Keras configs can hold these module paths."""
    package = Path(tfbridge.__file__).parent
    paths = [package / "_steps/result.py", *(package / "_v1/supplied").rglob("*.py")]
    files = [path.relative_to(package).as_posix() for path in paths if path.exists()]
    # A module that has become a package is still imported by the same name.
    return sorted({*files, *(file.replace("/__init__.py", ".py") for file in files)})


if __name__ == "__main__":
    parts = {"names": names(), "bases": bases(), "flags": flags()}
    parts["stored_modules"] = dict.fromkeys(stored_modules())
    blocks = [
        f' "{title}": {{\n'
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(part.items()))
        + "\n }"
        for title, part in parts.items()
    ]
    print("{\n" + ",\n".join(blocks) + "\n}")
