"""`tfbridge record` and `tfbridge verify` as functions, for your own tests."""

from tfbridge._verify.api import record, verify
from tfbridge._verify.findings import Finding
from tfbridge._verify.verdict import Verdict

__all__ = ["Finding", "Verdict", "record", "verify"]
