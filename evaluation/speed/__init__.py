"""Timing the product beside stock transformers."""
