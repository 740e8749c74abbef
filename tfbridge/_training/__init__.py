"""`loop.train` and `loop.evaluate`: passes over data, with their reports and saves."""
