"""The decoding loop, its search, and the record of each step."""
