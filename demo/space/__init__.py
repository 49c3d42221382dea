"""The page as a Hugging Face Space."""
