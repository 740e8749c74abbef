"""Finds scripts and notebooks, reads them and writes them back."""
