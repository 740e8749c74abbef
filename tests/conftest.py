"""Chooses the tests of a run by tier, and imports TensorFlow only if one of them needs it."""

import os
import runpy
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent

# A test that is not listed here is in the tier "library": in process, on TensorFlow.
PATHS_OF_TIER = {
    # These need no TensorFlow.
    "quick": ["base", "source", "test_docs.py", "test_layout.py", "released/test_interface.py"],
    # These run whole programs, and most of them pay for an import of TensorFlow each time.
    "programs": [
        "distributed",
        "run",
        "verify",
        "executors/test_devices.py",
        "training/test_killed_run.py",
        "test_benchmarks.py",
        "test_doc_examples.py",
        "test_legacy_examples.py",
    ],
    # Importing tfbridge.v1 puts the whole process in graph mode, so these run by themselves.
    "v1": ["v1"],
    # These need a second interpreter, which has TensorFlow 1.15.
    "crossing": ["crossing"],
}
TIERS = ["library", *PATHS_OF_TIER]
HOW_TO_RUN = {
    "v1": "They need a process of their own: run `pytest tests/v1`.",
    "crossing": "They need two TensorFlows: run `scripts/test crossing`.",
}
SELECTION = pytest.StashKey()


def is_within(path, folder):
    return path == folder or folder in path.parents


def tier_of(path):
    for tier, names in PATHS_OF_TIER.items():
        if any(is_within(path, TESTS / name) for name in names):
            return tier
    return "library"


def file_of(test, folder):
    return (folder / test.partition("::")[0]).resolve()


class Selection:
    """The paths on the command line if there are any; otherwise some tiers, and `--also`."""

    def __init__(self, config):
        paths = [file_of(argument, config.invocation_params.dir) for argument in config.args]
        self.is_by_tier = any(is_within(TESTS, path) for path in paths)
        self.named = [path for path in paths if TESTS in path.parents]
        self.also = config.getoption("also") if self.is_by_tier else []
        self.tiers = self._tiers(config.getoption("tiers")) if self.is_by_tier else []
        is_shared_out = self.is_by_tier and not config.getoption("everything")
        self.modes = config.getoption("modes").split(",") if is_shared_out else [""]
        left_out = config.getoption("leave_out").split(",") if is_shared_out else []
        self.left_out = tuple(f"tests/{name}" for name in left_out if name)
        self.paths = self.named + [file_of(test, ROOT) for test in self.also]

    @staticmethod
    def _tiers(given):
        if given is None:
            has_1_15 = "TFBRIDGE_TF115_PYTHON" in os.environ
            return ["quick", "library", "programs", *(["crossing"] if has_1_15 else [])]
        tiers = given.split(",")
        for tier in tiers:
            if tier not in TIERS:
                raise pytest.UsageError(f"No tier is called {tier!r}. Choose from {TIERS}.")
        return tiers

    def tiers_used(self):
        return {*self.tiers, *map(tier_of, self.paths)}

    def needs(self, path):
        """Whether pytest has to look at this file, or into this folder."""
        listed = [TESTS / name for tier in self.tiers for name in PATHS_OF_TIER.get(tier, [])]
        return (
            tier_of(path) in self.tiers
            or any(is_within(path, chosen) for chosen in self.paths)
            or any(is_within(chosen, path) for chosen in self.paths + listed)
        )

    def runs(self, item):
        given = getattr(getattr(item, "callspec", None), "params", {})
        mode = given.get("mode") or given.get("any_mode")
        is_other_mode = mode and self.modes != [""] and mode not in self.modes
        if is_other_mode or item.nodeid.startswith(self.left_out):
            return False
        return (
            tier_of(item.path) in self.tiers
            or any(is_within(item.path, path) for path in self.named)
            or any(item.nodeid.startswith(test) for test in self.also)
        )


def pytest_addoption(parser):
    parser.addoption("--tiers", help=f"run only these, with commas between: {', '.join(TIERS)}")
    parser.addoption("--modes", default="", help="run a test that takes a mode only in these")
    parser.addoption("--leave-out", default="", help="starts of paths under tests/ not to run")
    parser.addoption("--everything", action="store_true", help="overrule those two options")
    parser.addoption(
        "--also", action="append", default=[], help="a folder, file or class to run besides them"
    )


def pytest_configure(config):
    startup = TESTS / "startup"
    runpy.run_path(str(startup / "sitecustomize.py"))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin in each process.
    paths = [os.environ.get("PYTHONPATH"), str(startup)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    selection = config.stash[SELECTION] = Selection(config)
    on_tensorflow = selection.tiers_used() - {"quick"}
    if "v1" in on_tensorflow and len(on_tensorflow) > 1:
        raise pytest.UsageError(f"Other tests cannot run with tests/v1. {HOW_TO_RUN['v1']}")
    if on_tensorflow - {"v1"}:
        config.pluginmanager.import_plugin("tensorflow_fixtures")


def pytest_ignore_collect(collection_path, config):
    return None if config.stash[SELECTION].needs(collection_path) else True


def pytest_collection_modifyitems(config, items):
    selection = config.stash[SELECTION]
    config.hook.pytest_deselected(items=[item for item in items if not selection.runs(item)])
    items[:] = filter(selection.runs, items)


def pytest_terminal_summary(terminalreporter, config):
    selection = config.stash[SELECTION]
    if selection.is_by_tier and config.getoption("tiers") is None:
        for tier in sorted(set(HOW_TO_RUN) - selection.tiers_used()):
            line = f"NOT RUN: the tests in tests/{tier}. {HOW_TO_RUN[tier]}"
            terminalreporter.write_line(line, yellow=True, bold=True)
