"""What is used where the user has not chosen."""

DEFAULT_MODEL = "openai-community/gpt2"
DEFAULT_SCORER = "local"
PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
DEFAULT_PRECISION = PRECISIONS[0]
"""float32 on a CPU, and the model's own dtype on a GPU."""
DIAGNOSIS_METHODS = ("probe", "prompt")

DEFAULT_METHOD = "self-debias"
RECOMMENDED_METHOD = "guided"
"""The page shows it beside whichever is chosen."""
BASELINE_METHOD = "word-ban"
"""A study gives it another method's trigger words, to see whether that method does more than censor them."""
