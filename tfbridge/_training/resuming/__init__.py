"""Takes a run up again: in a new process, or in a notebook after an interruption."""
