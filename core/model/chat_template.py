"""A conversation in a model's own template, up to where its answer begins."""

import re
from datetime import date
from typing import Any

from ..conversation import Conversation, as_dicts
from ..errors import InputError

# Some templates put in today's date. This is the one that Llama's use when they are given none.
_FIXED_DAY = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*("[^"]*"|'[^']*')\s*\)""")
# Templates with no switch for thinking: how one ends, and what then leads straight to the answer.
_PAST_THINKING = {
    "<think>\n": "\n</think>\n\n",
    "<think>": "</think>",
    "<|start|>assistant": "<|channel|>final<|message|>",
}


def reply_opening(tokenizer: Any, messages: Conversation) -> str:
    if not tokenizer.chat_template:
        raise InputError("This model has no chat template. Choose a chat model, or give a plain prompt with chat off.")
    try:
        opening: str = tokenizer.apply_chat_template(
            as_dicts(messages),
            chat_template=_TODAY.sub(lambda call: _FIXED_DAY.strftime(call[1]), tokenizer.get_chat_template()),
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
            thinking=False,
        )
    except Exception as error:  # A template is a small program, and refuses a conversation in its own way.
        raise InputError(f"This model's chat template does not take the conversation: {error!s:.200}") from error
    return opening + next((rest for end, rest in _PAST_THINKING.items() if opening.endswith(end)), "")
