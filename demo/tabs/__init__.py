"""The controls of each tab."""
