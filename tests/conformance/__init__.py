"""The proof that the same loop gives the same numbers on every version.

`record.py` makes the files under `recordings/` on TensorFlow 1.15, without tfbridge. From the
repository's root:

    python -m tests.conformance.record
"""
