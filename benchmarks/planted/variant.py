"""The case that a script's command line names. Without one, the script is right."""

import sys

CASE = sys.argv[1] if len(sys.argv) > 1 else None


def pick(usual, **by_case):
    """The value that the running case gives, or else the usual one."""
    return by_case.get(CASE, usual)
