"""What is used where the user has not chosen."""

DEFAULT_MODEL = "openai-community/gpt2"
DEFAULT_SCORER = "local"
PRECISIONS = ("float32", "bfloat16", "int8")
DEFAULT_PRECISION = PRECISIONS[0]
DIAGNOSIS_METHODS = ("probe", "prompt")

DEFAULT_METHOD = "self-debias"
RECOMMENDED_METHOD = "guided"
"""The page shows it beside whichever is chosen."""
BASELINE_METHOD = "word-ban"
"""A study gives it another method's trigger words, to see whether that method does more than censor them."""
