"""Models, the decoder, methods, diagnosis and scorers. Imports no page or plotting library."""
