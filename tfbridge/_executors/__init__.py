"""The session, function and eager executors. The only place that branches on the mode."""
