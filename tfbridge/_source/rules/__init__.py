"""The rules of `check`: a file for each family of codes."""
