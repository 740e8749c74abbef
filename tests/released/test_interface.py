"""A program that was written against a release keeps working."""

import json
from pathlib import Path

import pytest

from released import interface

RELEASES = sorted(Path(__file__).parent.glob("interface-*.json"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text("utf-8"))


def takes_every_old_call(old, new):
    """Old parameters keep their place, kind and default, and new ones are optional."""
    if new is None:
        return False
    old_positional, new_positional = ([p[0] for p in ps if p[1] in POSITIONAL] for ps in (old, new))
    now = {name: (kind, default) for name, kind, default in new}
    added = [now[name] for name in set(now) - {p[0] for p in old}]
    return (
        new_positional[: len(old_positional)] == old_positional
        and all(name in now and now[name][0] == kind for name, kind, _ in old)
        and all(default in (None, now[name][1]) for name, _, default in old)
        and all(default is not None or kind.startswith("VAR_") for kind, default in added)
    )


def test_there_is_a_release_to_hold():
    assert RELEASES


def test_names_and_arguments_stay(released):
    now = interface.names()
    assert sorted(set(released["names"]) - set(now)) == []
    calls = {name: old for name, old in released["names"].items() if old is not None}
    assert [name for name, old in calls.items() if not takes_every_old_call(old, now[name])] == []


def test_errors_are_still_caught_by_their_old_classes(released):
    now = interface.bases()
    assert [name for name, old in released["bases"].items() if not set(old) <= set(now[name])] == []


def test_flags_stay(released):
    now = interface.flags()
    for flag, old in released["flags"].items():
        assert now[flag]["takes_value"] == old["takes_value"], flag
        assert set(old["choices"]) <= set(now[flag]["choices"]), flag


def test_modules_that_stored_objects_name_stay(released):
    assert sorted(set(released["stored_modules"]) - set(interface.stored_modules())) == []
