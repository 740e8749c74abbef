"""Pairing the variables of two models."""

import pytest

from tfbridge._base.pairing import Entry, distinct, pair
from tfbridge.errors import PairingError


def paired(old, new, **given):
    sides = ([Entry(name, shape) for name, shape in side.items()] for side in (old, new))
    return {a.name: b.name for a, b in pair(*sides, given, "--map").items()}


def test_names_come_before_order():
    assert paired({"a": (2,), "b": (2,)}, {"b": (2,), "a": (2,)}) == {"a": "a", "b": "b"}


def test_order_pairs_other_names_and_axes_of_length_1_do_not_count():
    assert paired({"a": (2,), "b": (2,)}, {"p": (1, 2), "q": (2,)}) == {"a": "p", "b": "q"}


def test_batchnorm_variables_pair_by_role_whatever_their_order():
    found = paired({"a/beta": (3,), "a/gamma": (3,)}, {"b/gamma": (3,), "b/beta": (3,)})
    assert found == {"a/beta": "b/beta", "a/gamma": "b/gamma"}


def test_a_variable_without_a_counterpart_is_left_out():
    assert paired({"a": (2,), "b": (3,), "c": (4,)}, {"p": (4,), "q": (2,)}) == {"a": "q", "c": "p"}


def test_a_choice_is_refused_until_it_is_made():
    old, new = {"a": (2,), "b": (2,), "c": (3,)}, {"p": (3,), "q": (2,), "r": (2,)}
    with pytest.raises(PairingError, match=r"more than one way.*--map"):
        paired(old, new)
    assert paired(old, new, a="r") == {"a": "r", "b": "q", "c": "p"}


@pytest.mark.parametrize("given", [{"a": "q"}, {"a": "p", "b": "p"}], ids=["shape", "taken"])
def test_an_impossible_pair_is_refused(given):
    with pytest.raises(PairingError, match="another shape or another partner"):
        paired({"a": (2,), "b": (2,)}, {"p": (2,), "q": (3,)}, **given)


def test_repeated_names_are_numbered():
    assert distinct(["w", "b", "w", "w"]) == ["w", "b", "w#2", "w#3"]
