"""How well the model recognises each attribute."""
