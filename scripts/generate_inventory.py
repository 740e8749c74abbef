"""Writes tfbridge/_v1/inventory.json.gz: every name of 1.15, and where else its object is found.

Run it with the newest TensorFlow, the `legacy` extra and tensorflow-probability, and give it a
Python that has real 1.15:

    .tox/tfkeras/bin/python scripts/generate_inventory.py .tox/tf115/bin/python

tfbridge/_v1/inventory.py describes the file.
"""

import collections
import gzip
import json
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from _list_1_15 import is_definition, parameters

from tfbridge._v1 import borrowed, inventory
from tfbridge._v1.catalog import join
from tfbridge._v1.overlay import activate
from tfbridge._v1.private_names import in_place
from tfbridge._v1.upstream import upstream

LISTER = Path(__file__).with_name("_list_1_15.py")


def listing_of(python):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "listing.json"
        subprocess.run([python, str(LISTER), str(file)], check=True)
        return json.loads(file.read_text("utf-8"))


def loaded(find, path):
    """Some private modules are shipped though they cannot be imported."""
    try:
        return find(path)
    except Exception as error:
        print(f"{path} does not load: {error!r:.150}")
        return None


def installed_module(path):
    if not inventory.is_private(path):
        return None if inventory.is_inner(path) else upstream(path)
    module = in_place(path)
    # One without a file is a stand-in that lets tensorflow-estimator be imported.
    return module if hasattr(module, "__file__") else None


def names_in(module):
    submodules = pkgutil.iter_modules(getattr(module, "__path__", []))
    return {name for name in (*dir(module), *(s.name for s in submodules)) if name[:2] != "__"}


def definitions_by_name():
    """The private functions and classes of the loaded TensorFlow 2 and Keras 2."""
    found = collections.defaultdict(dict)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("tf_keras.src."):
            path = module_name.replace("tf_keras.src", "python.keras")
        elif module_name.startswith("tensorflow.python.") and ".keras" not in module_name:
            path = module_name.partition(".")[2]
        else:
            continue
        for name, value in list(vars(module).items()):
            if is_definition(value) and value.__module__ == module_name:
                found[name][f"{path}.{name}"] = value
    return found


def new_home(old, definitions):
    """Where a definition went: the only one of its name, if old calls of it still fit."""
    was_in_keras = old["defined"].startswith("python.keras")
    candidates = [
        (path, value)
        for path, value in definitions[old["defined"].rpartition(".")[2]].items()
        if path.startswith("python.keras") == was_in_keras
    ]
    if len(candidates) != 1:
        return None
    path, value = candidates[0]
    return path if takes(value, old["parameters"]) else None


def takes(value, old_parameters):
    """Whether the old arguments are still in their places. A last name is given by keyword."""
    placed = [name for name in old_parameters if name != "kwargs"]
    placed = placed[:-1] if placed[-1:] in (["name"], ["scope"]) else placed
    return parameters(value)[: len(placed)] == placed


def home_in_tf_slim(old):
    module, _, name = old["defined"].rpartition(".")
    lender = borrowed.lender_of(module)
    value = lender and getattr(loaded(borrowed.load, lender), name, None)
    return f"{lender}.{name}" if value and takes(value, old["parameters"]) else None


def main(python):
    listing = listing_of(python)
    activate()
    current = {path: loaded(installed_module, path) for path in listing["modules"]}

    def is_in_place(module, name):
        try:
            return isinstance(current.get(module), ModuleType) and hasattr(current[module], name)
        except ImportError:  # A lazy loader that leads nowhere.
            return False

    definitions = definitions_by_name()
    homes = []
    for old in listing["objects"]:
        found, defined = list(old["public"]), old["defined"]
        if defined.startswith("python.estimator."):
            found.append(None if loaded(in_place, defined) is None else defined)
        elif inventory.is_private(defined):
            found.append(defined)
            if not is_in_place(*defined.rsplit(".", 1)) and old["parameters"] is not None:
                found.append(new_home(old, definitions))
        elif defined:
            found += [defined, home_in_tf_slim(old)]
        homes.append(" ".join(dict.fromkeys(filter(None, found))))

    numbers, modules = {}, {}
    for module, members in sorted(listing["modules"].items()):
        words = []
        for name, (is_own, target) in sorted(members.items()):
            path = join(module, name)
            if isinstance(target, int):
                elsewhere = homes[target] not in ("", path)
                target = numbers.setdefault(homes[target], len(numbers)) if elsewhere else ""
            is_kept = is_in_place(module, name) or current.get(path) is not None
            marks = inventory.OWN * is_own + inventory.KEPT * is_kept
            words.append(f"{marks}{name}={target}".rstrip("="))
        modules[module] = " ".join(words)
    content = {
        "version": inventory.FORMAT_VERSION,
        "modules": modules,
        "added": {
            path: " ".join(sorted(names_in(module).difference(listing["modules"][path])))
            for path, module in current.items()
            if module is not None and inventory.is_private(path)
        },
        "homes": list(numbers),
        "constants": listing["constants"],
    }
    text = json.dumps(content, indent=0, sort_keys=True)
    inventory.FILE.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
