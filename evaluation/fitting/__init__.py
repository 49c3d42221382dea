"""Fitting a guide on labelled texts."""
