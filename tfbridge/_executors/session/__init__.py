"""Runs steps and placeholder graphs in one lasting session."""
