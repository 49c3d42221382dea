"""Self-diagnosis: what the model itself makes of a text."""
