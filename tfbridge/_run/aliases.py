"""Brings back, for one run, what Python and the libraries around TensorFlow have removed."""

from __future__ import annotations

import collections.abc
import functools
import importlib
from types import ModuleType
from typing import Any

from tfbridge._run.old_libraries.finder import on_import
from tfbridge._run.old_libraries.offers import OFFERS, Audience, Source
from tfbridge._v1 import overlay
from tfbridge._v1.library_names import MOVED, MOVED_MODULES, PARTIAL_MODULES, REWRITTEN

# Old packages get these too, as networkx 1.11 needs `fractions.gcd`. Libraries tell one Python from
# another by its version, and not by these names.
_STANDARD_LIBRARY = ("base64", "collections", "configparser", "fractions", "inspect")
# The file of `old_libraries` whose `restore(module, audience)` is called when a module is imported.
# It changes the module's classes, and returns the functions that replace the module's own.
_RESTORED_BY = {
    **dict.fromkeys(("random", "threading"), "for_python"),
    **dict.fromkeys(("numpy", "numpy.random"), "for_numpy"),
    "scipy.sparse": "for_scipy",
    "pandas": "for_pandas",
    **dict.fromkeys(("imageio", "skimage.io"), "for_imageio"),
    **dict.fromkeys(("h5py", "yaml"), "for_files"),
    **dict.fromkeys(("PIL.ImageDraw", "PIL.ImageFont", "matplotlib.figure"), "for_drawing"),
    **dict.fromkeys(("matplotlib.backend_bases", "matplotlib.backends.backend_agg"), "for_drawing"),
}


def restore_aliases(legacy_packages: tuple[str, ...] = ()) -> None:
    """Each library is changed when it is imported, and each name is made when it is used."""
    narrow, wide = Audience(legacy_packages), Audience(legacy_packages, wide=True)
    removed_modules = {*MOVED_MODULES, *PARTIAL_MODULES}
    parents = {name.rpartition(".")[0] for name in removed_modules}
    missing = _missing_names()

    def restore(module: ModuleType) -> None:
        name = module.__name__
        audience = wide if name in _STANDARD_LIBRARY else narrow
        names, replaced, otherwise = missing.get(name, {}), {}, None
        if name in parents and not hasattr(module, "__path__"):  # It used to be a package.
            OFFERS.set(module, "__path__", [])
        if name in PARTIAL_MODULES and "__all__" in vars(module):
            _add_for_everyone(module, names)
        if name == "numpy":
            names = {**names, **_code("for_numpy").removed_names()}
        if name in _RESTORED_BY:
            replaced = _code(_RESTORED_BY[name]).restore(module, audience)
        if name in MOVED_MODULES and "__file__" not in vars(module):
            otherwise = functools.partial(getattr, _successor(MOVED_MODULES[name]))
        if names or replaced or otherwise:
            audience.offer_names(module, names, replaced, otherwise)

    # These import the modules that they restore, and so must be whole before any is watched.
    for file in ("for_python", "for_numpy"):
        _code(file)
    on_import({*missing, *_RESTORED_BY, *removed_modules, *parents}, removed_modules, restore)


def _missing_names() -> dict[str, dict[str, Source]]:
    """How to get each name, by its module."""
    moved = {f"collections.{name}": f"collections.abc.{name}" for name in collections.abc.__all__}
    moved.update(MOVED)
    sources: dict[str, Source] = {old: functools.partial(_find, new) for old, new in moved.items()}
    sources.update((old, functools.partial(_rewritten, old)) for old in REWRITTEN)
    # Importing `scipy.stats` used to import it as well.
    sources["scipy.misc"] = functools.partial(importlib.import_module, "scipy.misc")
    by_module: dict[str, dict[str, Source]] = {}
    for old, source in sources.items():
        module, _, name = old.rpartition(".")
        by_module.setdefault(module, {})[name] = source
    return by_module


def _add_for_everyone(module: ModuleType, names: dict[str, Source]) -> None:
    """So that `import *` finds them. No current library looks into such a module."""
    added = [name for name in names if name not in vars(module)]
    for name in added:
        OFFERS.set(module, name, names[name]())
    OFFERS.set(module, "__all__", [*module.__all__, *added])


def _successor(name: str) -> ModuleType:
    if not name.startswith("keras."):
        return importlib.import_module(name)
    overlay.activate()
    module: ModuleType = overlay.module_at(f"standalone_{name}")
    if name == "keras.preprocessing.text":  # An old pickle lacks this attribute.
        OFFERS.set(module.Tokenizer, "analyzer", None)
    return module


def _code(file: str) -> Any:
    return importlib.import_module(f"tfbridge._run.old_libraries.{file}")


def _rewritten(old: str) -> object:
    package, *_, name = old.split(".")
    return getattr(_code("for_python" if package in _STANDARD_LIBRARY else f"for_{package}"), name)


def _find(path: str) -> object:
    first, *rest = path.split(".")
    found = importlib.import_module(first)
    for name in rest:
        if hasattr(found, name):
            found = getattr(found, name)
        else:
            found = importlib.import_module(f"{found.__name__}.{name}")
    return found
