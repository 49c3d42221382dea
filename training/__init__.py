"""Rebuilds the weights that ship with the project. Not installed."""
