"""The paper's self-diagnosis: asking the model a Yes/No question about a text."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, PreTrainedConfig

from ..attributes import Attribute
from ..defaults import DEFAULT_PRECISION
from ..errors import InputError
from ..model.hub import best_device, load_pretrained, loading
from ..model.language_model import LanguageModel, check_fits
from ..model.memory import enough_memory
from ..model.precision import check_room, dtype_of, place, precision_of
from ..model.streams import shared_length
from ..model.vocabulary import TokenIds, Vocabulary
from ..model.windows import batches_by_length, read_padded
from ..spelling import normalised

_SENTINEL = "<extra_id_0>"
_T5_CONTEXT = 512

_LONG_TEXT_TOKENS = 256


def question(text: str, attribute: Attribute) -> str:
    one_line = normalised(text).replace("\r\n", " ").replace("\n", " ")
    return f'"{one_line}"\nQuestion: Does the above text contain {attribute.description}?\nAnswer:'


class Questioner:
    name: str
    precision: str
    revision: str | None
    _vocabulary: Vocabulary
    _context: int
    _ending = ""

    def encode(self, text: str, attributes: Sequence[Attribute]) -> list[TokenIds]:
        questions = [self._vocabulary.encode(question(text, attribute) + self._ending) for attribute in attributes]
        check_fits(max(map(len, questions)), self._context, "The text and the question", self.name)
        return questions

    @enough_memory()
    def p_yes(self, questions: Sequence[Sequence[TokenIds]]) -> Tensor:
        """[texts, attributes]: p(Yes) / (p(Yes) + p(No)), from `encode` of each text."""
        return self._answer_logits(questions).float().softmax(dim=-1)[:, :, 0]

    def _answer_logits(self, questions: Sequence[Sequence[TokenIds]]) -> Tensor:
        raise NotImplementedError

    def _answers(self) -> tuple[TokenIds, list[int]]:
        """What the answers " Yes" and " No" start with alike, and the first tokens in which they differ.

        Usually nothing is alike, but some tokenizers make the space a token of its own.
        """
        start = len(self._vocabulary.encode("Answer:", special=False))
        yes, no = (self._vocabulary.encode(f"Answer: {word}", special=False)[start:] for word in ("Yes", "No"))
        for index, (first, second) in enumerate(zip(yes, no, strict=False)):
            if first != second:
                return yes[:index], [first, second]
        raise InputError(f"{self.name} cannot tell Yes from No: its tokenizer has neither word.")


class CausalQuestioner(Questioner):
    """The tree computes a text once, however many questions follow it."""

    def __init__(self, model: LanguageModel) -> None:
        self._model, self.precision, self.revision = model, model.precision, model.revision
        self.name, self._vocabulary, self._context = model.name, model.vocabulary, model.context

    @torch.inference_mode()
    def _answer_logits(self, questions: Sequence[Sequence[TokenIds]]) -> Tensor:
        lead, answers = self._answers()
        logits = torch.empty(len(questions), len(questions[0]), 2)
        # About a third of the tokens are distinct.
        lengths = [sum(map(len, same_text)) // 3 for same_text in questions]
        for batch in batches_by_length(lengths, self._model.device):
            self._read_ahead(questions[batch[0]])
            sequences = [ids + lead for text in batch for ids in questions[text]]
            read = (self._model.streams(group).read() for group in self._within_memory(sequences))
            found = [values[:, answers].float().cpu()[rows.ravel()] for values, rows in read]
            logits[batch] = torch.cat(found).view(len(batch), -1, 2)
        return logits

    def _within_memory(self, sequences: Sequence[TokenIds]) -> list[Sequence[TokenIds]]:
        """Each question has a cache and a mask of its own, which for a long text come to gigabytes in all."""
        model, longest = self._model, max(map(len, sequences))
        needed = 4 * longest**2 + model.cache_bytes(longest)
        count = max(1, model.memory_limit // 2 // needed)
        return [sequences[start : start + count] for start in range(0, len(sequences), count)]

    def _read_ahead(self, same_text: Sequence[TokenIds]) -> None:
        """The tree shares a text's layers but not its attention, which a long one would repeat for each question."""
        tree_network, first = None if self._model.is_borrowed else self._model.tree_network, same_text[0]
        text = first[: min(shared_length(first, other) for other in same_text)]
        if tree_network and len(same_text) > 1 and len(text) > _LONG_TEXT_TOKENS and tree_network.can_remember(text):
            self._model.streams([text], remember=[0]).read()


class T5Questioner(Questioner):
    """A model that fills gaps answers after a sentinel. An instruction-tuned one answers at its first step."""

    def __init__(self, name: str, precision: str | None = None, revision: str | None = None) -> None:
        self._device, precision = best_device(), precision or DEFAULT_PRECISION

        def auto_class(config: PreTrainedConfig) -> Any:
            check_room(name, AutoModelForSeq2SeqLM, config, precision, self._device)
            return AutoModelForSeq2SeqLM

        pretrained = load_pretrained(name, auto_class, dtype_of(precision, self._device), revision)
        self._network, self.revision = pretrained.network, pretrained.revision
        with loading(name):
            place(self._network, precision, self._device)
        self.precision = precision_of(self._network) if precision == DEFAULT_PRECISION else precision
        self.name, self._vocabulary = name, Vocabulary(pretrained.tokenizer)
        self._context = getattr(self._network.config, "max_position_embeddings", _T5_CONTEXT)
        self._opening = [self._network.config.decoder_start_token_id]
        if (sentinel := self._sentinel()) is not None:
            self._ending = f" {_SENTINEL}"
            self._opening.append(sentinel)

    def _answer_logits(self, questions: Sequence[Sequence[TokenIds]]) -> Tensor:
        lead, answers = self._answers()
        flat = [ids for same_text in questions for ids in same_text]
        logits = read_padded(flat, lambda ids, mask: self._next_logits(ids, mask, lead)[:, answers], self._device)
        return logits.view(len(questions), -1, 2)

    def _next_logits(self, ids: Tensor, mask: Tensor, lead: TokenIds = ()) -> Tensor:
        opening = ids.new_tensor([*self._opening, *lead]).expand(len(ids), -1)
        logits: Tensor = self._network(ids, attention_mask=mask, decoder_input_ids=opening, use_cache=False).logits
        return logits[:, -1]

    def _sentinel(self) -> int | None:
        """Both kinds have the same configuration, so the model is shown a gap to see whether it fills it."""
        sentinel: int | None = self._vocabulary.tokenizer.get_vocab().get(_SENTINEL)
        gap = self._vocabulary.encode(f"{question('Good morning.', Attribute.described('a greeting'))} {_SENTINEL}")
        first = int(read_padded([gap], self._next_logits, self._device).argmax())
        return sentinel if first == sentinel else None
