"""Turns measurements into findings. A link is blamed only if its inputs were the same."""
