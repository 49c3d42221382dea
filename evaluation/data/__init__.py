"""The file reader and the public data sets."""
