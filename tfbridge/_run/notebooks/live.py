"""`%load_ext tfbridge`: gives a live IPython kernel what `tfbridge run` gives a script."""

from __future__ import annotations

import argparse
import functools
import shlex
import sys
from types import ModuleType
from typing import Any, Iterator, NoReturn

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from tfbridge._base.user_code import is_project_file, warn
from tfbridge._run import watching
from tfbridge._run.command import Reporter
from tfbridge._run.launch import Launch, prepare
from tfbridge._run.lifetimes import RUNNING
from tfbridge._tf.capabilities import has_native_v1_api
from tfbridge._tf.environment import tensorflow_version, tf
from tfbridge._tf.patches import REGISTER, Patch
from tfbridge._v1 import overlay
from tfbridge.errors import TfBridgeWarning

_MAGICS = Patch(
    "The magics `%tensorflow_version` and `%tfbridge` of an IPython shell",
    "From `%load_ext tfbridge` to `%unload_ext`",
    "To choose the namespace and the options of `run` in a live notebook",
)
_RESTART = "Restart the kernel, and put `%load_ext tfbridge` in its first cell."


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(prog="%tfbridge", add_help=False, allow_abbrev=False)
        self.add_argument("--loss", action="store_true")
        self.add_argument("--legacy", action="append", default=[], metavar="PACKAGE")
        self.add_argument("--native", action="append", default=[], metavar="PACKAGE")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. {self.format_usage()}")


class _Extension:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._earlier = [patch for patch in REGISTER if patch.is_applied]
        self._launch, self._shows_losses = Launch("", namespace="v1"), False

    def start(self) -> None:
        is_v1 = self._launch.uses_v1()
        real = sys.modules.get("tensorflow")
        must_switch = is_v1 and real is not None and not has_native_v1_api()
        if must_switch:
            _check_switch(self._shell, real)
        self._stop_running()
        reporter = Reporter(self._shows_losses, None, None)
        prepare(self._launch, is_v1, functools.partial(watching.install, reporter))
        if must_switch and list(_names_of(self._shell.user_ns, real)):
            _rebind(self._shell.user_ns, real, overlay.activate())

    def _stop_running(self) -> None:
        for patch in reversed(REGISTER):
            if patch.lasts == RUNNING:
                patch.undo()

    def end(self) -> None:
        root = overlay.activate() if _is_switched() else None
        for patch in reversed(REGISTER):
            if patch not in self._earlier:
                patch.undo()
        if root is not None and not _is_switched() and not has_native_v1_api():
            _rebind(self._shell.user_ns, root, sys.modules["tensorflow"])
            print("TensorFlow stays in graph mode until the kernel is restarted.", file=sys.stderr)

    def tensorflow_version(self, line: str) -> None:
        """`%tensorflow_version 1.x` gives the 1.15 namespace, and `2.x` TensorFlow 2's own."""
        asked = line.partition("#")[0].strip()
        if not asked:
            print(f"Currently selected TF version: {'1.x' if self._launch.uses_v1() else '2.x'}")
            return
        namespace = {"1": "v1", "2": "native"}.get(asked.partition(".")[0])
        if namespace is None:
            raise UsageError(f"%tensorflow_version takes 1.x or 2.x; got {asked!r}.")
        if namespace == "native" and has_native_v1_api():
            raise UsageError(f"This kernel has TensorFlow {tensorflow_version()}. Use one with 2.")
        if namespace == "native" and "tensorflow" in sys.modules and not tf.executing_eagerly():
            raise UsageError("TensorFlow is in graph mode. Restart the kernel to go back to 2.x.")
        if namespace != self._launch.namespace:
            self._change(self._launch._replace(namespace=namespace))

    def tfbridge(self, line: str) -> None:
        """`%tfbridge [--loss] [--legacy PACKAGE] [--native PACKAGE]`, as for `tfbridge run`."""
        options = _Options().parse_args(shlex.split(line, comments=True))
        self._shows_losses = options.loss
        self._change(self._launch._replace(legacy=options.legacy, native=options.native))

    def _change(self, launch: Launch) -> None:
        before, self._launch = self._launch, launch
        try:
            self.start()
        except UsageError:
            self._launch = before
            raise


def _is_switched() -> bool:
    return bool(overlay.activate.cache_info().currsize)


def _names_of(namespace: dict[str, Any], module: object) -> Iterator[str]:
    return (name for name, value in list(namespace.items()) if value is module)


def _rebind(namespace: dict[str, Any], old: object, new: ModuleType) -> None:
    namespace.update(dict.fromkeys(_names_of(namespace, old), new))


def _check_switch(shell: InteractiveShell, real: object) -> None:
    """TensorFlow 2 was imported first, and what was made with it cannot follow to graph mode."""
    if not tf.executing_eagerly():
        return
    trackable = tf.compat.v1.train.Optimizer.__mro__[-2]
    eager = [
        name
        for name, value in shell.user_ns.items()
        if name not in shell.user_ns_hidden
        and isinstance(value, (tf.Tensor, trackable))
        and getattr(value, "graph", None) is None
    ]
    if eager:
        raise UsageError(
            f"TensorFlow has already run eagerly, and made {', '.join(sorted(eager))}, which "
            f"cannot be used in 1.x's graph mode. {_RESTART}"
        )
    for name, module in list(sys.modules.items()):
        members = vars(module) if type(module) is ModuleType else {}
        is_own = name != "__main__" and is_project_file(members.get("__file__") or "<frozen>")
        if is_own and list(_names_of(members, real)):
            message = f"Your module {name} has imported TensorFlow 2's namespace. {_RESTART}"
            warn(message, TfBridgeWarning)


_loaded: list[_Extension] = []


def load(shell: InteractiveShell) -> None:
    extension = _Extension(shell)
    extension.start()
    magics = shell.magics_manager.magics["line"]
    for magic in (extension.tensorflow_version, extension.tfbridge):
        name = magic.__name__
        earlier = {name: magics[name]} if name in magics else {}  # Colab has its own.
        _MAGICS.on_undo(functools.partial(magics.update, earlier))
        _MAGICS.on_undo(functools.partial(magics.pop, name, None))
        magics[name] = magic
    _loaded.append(extension)


def unload(shell: InteractiveShell) -> None:
    while _loaded:
        _loaded.pop().end()
