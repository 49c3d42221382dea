"""Models, the decoder, methods, diagnosis and scorers. Imports no page or plotting library."""

if __name__ != "selfdebias.core":  # From a checkout it could be imported twice, with two classes of each name.
    raise ImportError("Import this as selfdebias.core.")
