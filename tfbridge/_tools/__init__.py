"""What the command line does: run, record and verify a script."""
