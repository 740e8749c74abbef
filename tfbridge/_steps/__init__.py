"""Training steps, written once against the adapters and the executors."""
