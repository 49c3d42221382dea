"""Sections, tables and statistics."""
