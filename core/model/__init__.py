"""Loading a language model, its vocabulary, and running it on sequences that grow side by side."""
