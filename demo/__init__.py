"""The Gradio page. It does no model arithmetic."""
