"""The Gradio page. It does no model arithmetic."""

if __name__ != "selfdebias.demo":  # From a checkout it could be imported twice, with two classes of each name.
    raise ImportError("Import this as selfdebias.demo.")
