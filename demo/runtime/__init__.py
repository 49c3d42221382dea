"""The model thread, the queue and the loaded models."""
