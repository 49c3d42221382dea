"""Routes, the gate and the API."""
