"""How far each method lowers the scores, and at what cost."""
