"""Text to tokens and back."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from ..conversation import Prompt, as_conversation
from .chat_template import reply_opening

TokenIds = tuple[int, ...]

BROKEN = "\N{REPLACEMENT CHARACTER}"


class Vocabulary:
    """Never reconfigures the tokenizer (no padding, no truncation), so it is safe to share between threads."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # Some tokenizers drop the space of a word that stands first, so tokens are always decoded after another.
        self._anchor = self.encode("a", special=False)
        self._anchor_text = self._decode(self._anchor)
        self._wrapped_anchor = self.encode("a")
        self.word = cache(self._word)

    @cached_property
    def words(self) -> list[str]:
        """Every token's text, by id."""
        return [self.word(token) for token in range(len(self.tokenizer))]

    @cached_property
    def key(self) -> str:
        """The same for models whose tokens have the same ids."""
        return hashlib.sha256(json.dumps(self.tokenizer.get_vocab(), sort_keys=True).encode()).hexdigest()[:16]

    @property
    def can_chat(self) -> bool:
        return bool(self.tokenizer.chat_template)

    def encode(self, text: str, *, special: bool = True) -> TokenIds:
        return tuple(self.tokenizer.encode(text, add_special_tokens=special, verbose=False))

    def with_special_tokens(self, ids: TokenIds) -> TokenIds:
        start = self._wrapped_anchor.index(self._anchor[0])
        return (*self._wrapped_anchor[:start], *ids, *self._wrapped_anchor[start + len(self._anchor) :])

    def encode_prompt(self, prompt: Prompt, prefix: str = "", *, chat: bool = False, system: str = "") -> TokenIds:
        """In a chat the prefix opens the reply, since the reply is the text that it describes."""
        if isinstance(prompt, str) and not chat:
            return self.encode(prefix + prompt.rstrip(" \t\N{NO-BREAK SPACE}"))
        opening = reply_opening(self.tokenizer, as_conversation(prompt, system))
        return self.encode(opening + prefix.rstrip(" "), special=False)

    def decode(self, ids: Sequence[int]) -> str:
        return self._decode([*self._anchor, *ids]).removeprefix(self._anchor_text)

    def pieces(self, ids: Sequence[int], *, finished: bool = True) -> list[str]:
        """One text for each token. A token that stops inside a character leaves its text to the one that ends it."""
        pieces, start = [], 0
        for end in range(1, len(ids) + 1):
            text = self.word(ids[start]) if end == start + 1 else self.decode(ids[start:end])
            if text.endswith(BROKEN) and not (finished and end == len(ids)):
                pieces.append("")
            else:
                pieces.append(text)
                start = end
        return pieces

    def _word(self, token: int) -> str:
        return self.decode([token])

    def _decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))
