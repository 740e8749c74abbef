"""`tensorflow.python`: private names that 1.x scripts use all the same."""
