"""The cache."""

from tfbridge._base.cache import BoundedDict


def test_the_entry_stored_first_makes_room():
    cache = BoundedDict(2)
    for number, key in enumerate("abcd"):
        cache[key] = number
    assert cache == {"c": 2, "d": 3}


def test_replacing_an_entry_drops_nothing():
    cache = BoundedDict(2)
    for number, key in enumerate("abb"):
        cache[key] = number
    assert cache == {"a": 0, "b": 2}
