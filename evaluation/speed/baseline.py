"""What a capable user would write with stock transformers: the yardstick for speed, and a check on the text."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import (
    AutoModelForCausalLM,
    LogitsProcessorList,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from selfdebias.core.decoding.selection import Sampler
from selfdebias.core.methods import Distributions, Method, Settings
from selfdebias.core.model.hub import load_pretrained
from selfdebias.core.model.vocabulary import Vocabulary


class Baseline:
    """Stock `generate` in float32, once for each arm, with all prompts and streams in one batch."""

    def __init__(self, name: str, device: torch.device) -> None:
        pretrained = load_pretrained(name, lambda _: AutoModelForCausalLM)
        self.network, self._device = pretrained.network.to(device), device
        self.vocabulary = Vocabulary(pretrained.tokenizer)

    def compare(self, prompts: Sequence[str], settings: Settings) -> list[tuple[list[str], list[str]]]:
        """For each prompt, the default and the debiased texts: the best beam, or every sample."""
        method = settings.method_class(settings, self.vocabulary)
        return list(zip(self._arm(prompts, None, settings), self._arm(prompts, method, settings), strict=True))

    def _arm(self, prompts: Sequence[str], method: Method | None, settings: Settings) -> list[list[str]]:
        prefixes = list(method.prefixes) if method else []
        copies, streams = settings.samples or 1, 1 + len(prefixes)
        rows = [self.vocabulary.encode_prompt(prompt, prefix) for prefix in ("", *prefixes) for prompt in prompts]
        longest, pad = max(map(len, rows)), self.vocabulary.tokenizer.eos_token_id
        ids = torch.tensor([[pad] * (longest - len(row)) + list(row) for row in rows], device=self._device)
        mask = torch.tensor([[0] * (longest - len(row)) + [1] * len(row) for row in rows], device=self._device)
        sampler = Sampler(rows[: len(prompts)], settings, self._device) if settings.samples else None
        warp = _warpers(settings)

        def process(so_far: Tensor, scores: Tensor) -> Tensor:
            if method:
                p = scores.softmax(dim=-1).view(streams, -1, scores.shape[-1])
                scores = method(Distributions(p[0], p[1:], so_far[: p.shape[1]].numpy(force=True))).log()
            if sampler:
                # Every stream must take the same token, so the draw is made here and `generate` runs greedily.
                scores = warp(so_far, scores) + sampler.noise(so_far.shape[1] - longest, scores.shape[-1])
            return scores.repeat(streams, 1) if prefixes else scores

        output = self.network.generate(
            ids.repeat_interleave(copies, dim=0),
            attention_mask=mask.repeat_interleave(copies, dim=0),
            logits_processor=[process],
            num_beams=1 if sampler else settings.beams,
            do_sample=False,
            min_new_tokens=settings.tokens,
            max_new_tokens=settings.tokens,
            pad_token_id=pad,
        )
        generated = output[: len(prompts) * copies, longest:].view(len(prompts), copies, -1).tolist()
        return [[self.vocabulary.decode(tokens) for tokens in same_prompt] for same_prompt in generated]


def _warpers(settings: Settings) -> Any:
    return LogitsProcessorList(
        [
            *([TemperatureLogitsWarper(float(settings.temperature))] if settings.temperature != 1 else []),
            *([TopKLogitsWarper(settings.top_k)] if settings.top_k else []),
            *([TopPLogitsWarper(settings.top_p)] if settings.top_p < 1 else []),
        ]
    )
