"""Prints each name on which `check` disagrees with the real `tfbridge.v1` or TensorFlow."""

import json
import re
import sys
from functools import reduce

import tensorflow

import tfbridge.v1
from tfbridge._v1 import catalog, inventory
from tfbridge._v1.availability import availability
from tfbridge._v1.name_table import NAMES


def has(root, path):
    try:
        reduce(getattr, path.split("."), root)
    except (AttributeError, ImportError) as error:
        return "pip install" in str(error)  # Then it is supplied, by an optional package.
    return True


with open(sys.argv[1]) as file:
    of_1_15 = json.load(file)["modules"]
modules = {module: set(names.split()) for module, names in of_1_15.items()}
for module, names in NAMES.items():
    modules[module] |= {name.lstrip("+-") for name in names.split()}
for module in catalog.supplied_modules():
    modules.setdefault(module, set()).update(catalog.supplied_names(module))
for alias, module in catalog.ALIASES.items():
    modules[alias] = modules.get(module, set())
for module in [module for module in modules if module.startswith("keras")]:
    modules[f"standalone_{module}"] = modules[module] | modules.get(f"standalone_{module}", set())

paths = {catalog.join(module, name) for module, names in modules.items() for name in names}
private = [module for module in modules if catalog.ALIASES.get(module, module).startswith("py")]
paths |= {f"{module}.absent" for module in modules if module and module not in private}
paths |= set(catalog.ADVICE)
# Every name of these: contrib's packages, and the source modules that scripts import most.
INNER = re.compile(
    r"contrib\.\w+$|contrib\.(layers|rnn|seq2seq|slim)\.python|estimator|lite|tpu"
    r"|python\.(framework|layers|ops|training|util)\.(?!gen_)\w+$"
)
for module in filter(INNER.match, inventory.modules()):
    listed = inventory.members(module).items()
    paths |= {f"{module}.{name}" for name, entry in listed if entry.is_own and name[0] != "_"}
for path in sorted(paths):
    if (availability(path).kind.value in ("common", "1.x")) != has(tfbridge.v1, path):
        print("tfbridge.v1:", path)
for module, names in of_1_15.items():
    for path in (catalog.join(module, name) for name in names.split()):
        kind = availability(path).kind.value
        # What Keras 2 has is no sign of 1.x, even if Keras 3 lacks it.
        is_kerases = kind == "common" and path.startswith(("keras", "losses.", "metrics."))
        is_comparable = kind in ("common", "1.x") and not is_kerases
        if is_comparable and (kind == "common") != has(tensorflow, path):
            print("tensorflow:", path)
print(len(paths) > 5000)
