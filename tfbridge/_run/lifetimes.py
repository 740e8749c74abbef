"""How long the patches of the commands last, for the table of hooks."""

RUNNING = "In the process of a script under `run`, `record` or `verify`"
RECORDING = "In the process of a script under `record` or `verify`"
