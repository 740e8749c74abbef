"""The table of private names holds on the installed TensorFlow."""

import pytest

from tfbridge._tf import private
from tfbridge.errors import UnsupportedError


def test_every_private_name_resolves():
    missing = []
    for name, entry in private.NAMES.items():
        try:
            if entry.is_expected():
                getattr(private, name)
        except UnsupportedError as error:
            missing.append(str(error))
    assert missing == []


def test_a_name_that_is_gone_is_named_in_the_error(monkeypatch):
    monkeypatch.setitem(private.NAMES, "gone", private.PrivateName("python.framework.ops:Gone"))
    with pytest.raises(UnsupportedError, match=r"no tensorflow\.python\.framework\.ops\.Gone"):
        private.resolve("gone")
