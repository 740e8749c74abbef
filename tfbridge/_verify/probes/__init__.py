"""Hooks that see, and can replace, what goes into and comes out of each link of a step."""
