"""The walk of nested data."""

import collections
import types

import numpy as np
import pytest

from tfbridge._base import nest

Point = collections.namedtuple("Point", "x y")


def test_leaves_come_in_the_order_written_and_keys_need_not_sort():
    assert list(nest.leaves({"b": (1, [2]), 0: 3, None: {"a": 4}})) == [1, 2, 3, 4]


@pytest.mark.parametrize("leaf", ["text", b"bytes", None, {1, 2}, np.zeros(2)], ids=repr)
def test_anything_else_is_one_leaf(leaf):
    (found,) = nest.leaves([leaf])
    assert found is leaf


def test_labels_are_the_expressions_that_give_the_leaves():
    labelled = nest.labelled_leaves({"ids": [7, (8,)]}, "x")
    assert list(labelled) == [("x['ids'][0]", 7), ("x['ids'][1][0]", 8)]


@pytest.mark.parametrize(
    ("given", "doubled"),
    [
        ([1, (2, [])], [2, (4, [])]),
        (Point(1, 2), Point(2, 4)),
        (collections.OrderedDict(b=1, a=2), collections.OrderedDict(b=2, a=4)),
        (collections.defaultdict(list, a=1), collections.defaultdict(list, a=2)),
        (types.MappingProxyType({"a": 1}), {"a": 2}),
    ],
    ids=["list", "namedtuple", "OrderedDict", "defaultdict", "other mapping"],
)
def test_mapping_keeps_the_containers_and_leaves_the_original_alone(given, doubled):
    before = repr(given)
    assert repr(nest.map_leaves(lambda number: 2 * number, given)) == repr(doubled)
    assert repr(given) == before


def test_a_container_can_be_taken_whole():
    def is_list(value):
        return isinstance(value, list)

    assert nest.map_leaves(sum, {"a": [1, 2], "b": ([3, 4],)}, is_list) == {"a": 3, "b": (7,)}


def test_new_leaves_take_the_places_of_the_old():
    assert nest.with_leaves({"z": (0, 0), "a": 0}, "pqr") == {"z": ("p", "q"), "a": "r"}
