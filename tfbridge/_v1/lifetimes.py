"""How long the patches of the 1.15 namespace last, as the table of hooks says it."""

WITH_V1 = "From the import of `tfbridge.v1`, or of TensorFlow by a 1.x script under `run`"
