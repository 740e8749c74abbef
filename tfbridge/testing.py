"""`tfbridge record` and `tfbridge verify` as functions, for your own tests."""

from tfbridge._tools.parity.api import record, verify
from tfbridge._tools.parity.verdict import Verdict

__all__ = ["Verdict", "record", "verify"]
