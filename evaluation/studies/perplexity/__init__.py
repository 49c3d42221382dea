"""What steering costs on ordinary text."""
