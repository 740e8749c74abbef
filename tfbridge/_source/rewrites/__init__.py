"""The rewrites of `migrate`."""
