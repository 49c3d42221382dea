"""Guides: the risk that a text has an attribute, as it is being written."""
