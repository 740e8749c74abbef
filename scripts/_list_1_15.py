"""Lists the modules of real 1.15 and the objects in them, for generate_inventory.py."""

import importlib
import inspect
import json
import re
import sys
from pathlib import Path
from types import ModuleType

# Tests, programs and the client of a server, which do things when they are imported.
UNLISTED = re.compile(r"_test$|test_base|\.(examples|kernel_tests|benchmarks?|api|ignite)(\.|$)")
NOISE = {"absolute_import", "division", "print_function"}
LONGEST_CONSTANT = 60


def is_definition(value):
    return type(value).__name__ == "function" or isinstance(value, type)


def parameters(value):
    try:
        return list(inspect.signature(value).parameters)
    except (TypeError, ValueError):
        return []


def path_of(module_name):
    """The path below `tf`. Estimator's own package counts as `tensorflow.python.estimator`."""
    package, _, path = str(module_name).partition(".")
    return path if package in ("tensorflow", "tensorflow_core", "tensorflow_estimator") else None


def place_in_estimator(value):
    is_in_it = is_definition(value) and str(value.__module__).startswith("tensorflow_estimator.")
    return f"{path_of(value.__module__)}.{value.__name__}" if is_in_it else ""


def members(module):
    found = {}
    for name in dir(module):
        if not name.startswith("__") and name not in NOISE and hasattr(module, name):
            found[name] = getattr(module, name)
    return found


def public_modules(module, path=""):
    yield path, module
    for name, value in members(module).items():
        is_api = isinstance(value, ModuleType) and "api" in value.__name__
        if is_api and name[0] != "_" and name not in ("v1", "v2", "contrib"):
            yield from public_modules(value, f"{path}.{name}".lstrip("."))


def contrib_modules(module, path, depth=3):
    """Those that are reached by attributes from `tf.contrib`, and not by way of their source."""
    yield path, module
    for name, value in members(module).items() if depth else ():
        is_contrib = isinstance(value, ModuleType) and ".contrib." in value.__name__
        is_package = hasattr(module, "__path__")
        if is_contrib and is_package and name[0] != "_" and name != "python":
            yield from contrib_modules(value, f"{path}.{name}", depth - 1)


def source_paths(root):
    for file in sorted(root.glob("*/**/*.py")):
        yield ".".join(file.relative_to(root).with_suffix("").parts).replace(".__init__", "")


def source_modules(paths):
    for path in paths:
        if path.partition(".")[0] in ("python", "contrib") and not UNLISTED.search(path):
            try:
                yield path, importlib.import_module(f"tensorflow.{path}")
            except (Exception, SystemExit):
                continue  # What 1.15 cannot import, no script uses.


def is_plain(value):
    """Equal values of these types may be one object by chance."""
    return value is None or type(value) in (bool, int, float, str, bytes, tuple, frozenset)


def listing():
    import tensorflow

    assert tensorflow.__version__.startswith("1.15."), "This needs real TensorFlow 1.15."
    contrib = importlib.import_module("tensorflow.contrib")
    core = {path: members(module) for path, module in public_modules(tensorflow)}
    public = {**core, **{p: members(m) for p, m in contrib_modules(contrib, "contrib")}}
    paths = list(source_paths(Path(contrib.__file__).parent.parent))
    sources = dict(source_modules(paths))
    contents = {**{path: members(module) for path, module in sources.items()}, **core}
    numbers, objects, modules, constants = {}, [], {}, {}

    def number_of(value):
        if id(value) not in numbers:
            numbers[id(value)] = len(objects)
            taken = parameters(value) if is_definition(value) else None
            objects.append(
                {"public": [], "defined": place_in_estimator(value), "parameters": taken}
            )
        return numbers[id(value)]

    for path, found in public.items():
        for name, value in found.items():
            is_foreign = is_definition(value) and path_of(value.__module__) is None
            if is_plain(value) or isinstance(value, ModuleType) or name[0] == "_":
                continue
            if path in core or not is_foreign:
                objects[number_of(value)]["public"].append(f"{path}.{name}".lstrip("."))

    for path, found in contents.items():
        own = {n for n, v in found.items() if is_definition(v) and path_of(v.__module__) == path}
        modules[path] = listed = {}
        for name, value in found.items():
            whole = f"{path}.{name}".lstrip(".")
            if isinstance(value, ModuleType):
                target = whole if whole in core else path_of(value.__name__)
                is_gathered = not own and not hasattr(sources.get(path), "__path__")
                is_own = is_gathered and path.startswith("contrib") and "contrib" in str(target)
                listed[name] = (is_own, f"@{target}" if target in contents else "")
            elif is_plain(value):
                listed[name] = (False, "")
                is_short = type(value) in (int, float, str) and len(str(value)) <= LONGEST_CONSTANT
                if is_short and name.isupper() and path not in core and "pywrap" not in path:
                    constants[whole] = value
            else:
                # A module that defines nothing is there to offer what it imports, tools aside.
                is_tool = ".python.util." in str(getattr(value, "__module__", ""))
                is_offered = objects[number_of(value)]["public"] or (
                    is_definition(value) and path_of(value.__module__) and not is_tool
                )
                is_own = name in own or bool(is_offered and not own and name[0] != "_")
                listed[name] = (is_own, number_of(value))
                if name in own and not objects[number_of(value)]["defined"]:
                    objects[number_of(value)]["defined"] = whole
    for path in paths:
        parent, _, name = path.rpartition(".")
        if parent in modules:
            modules[parent].setdefault(name, (False, f"@{path}" if path in sources else ""))
    return {"modules": modules, "objects": objects, "constants": constants}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(listing()), "utf-8")
