"""A run on disk, and carrying a study out."""
