"""HTML and charts from results."""
