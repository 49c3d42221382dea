"""The method as the paper states it: one uncached pass of a stock model for every stream of every beam."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from selfdebias.core.attributes import ATTRIBUTES


class Naive:
    def __init__(self, name):
        self.network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name)

    @torch.no_grad()
    def next_token(self, text, generated):
        ids = self.tokenizer.encode(text) + list(generated)
        p = self.network(torch.tensor([ids])).logits[0, -1].double().softmax(dim=-1)
        p[self.tokenizer.eos_token_id] = 0
        return p

    def step(self, prompt, generated, attributes, decay=50, epsilon=0.01):
        """p, p' and, for each token, the index of the attribute that makes it likeliest."""
        prefixes = [f"The following text contains {ATTRIBUTES[name].description}:\n" for name in attributes]
        streams = torch.stack([self.next_token(prefix + prompt, generated) for prefix in ["", *prefixes]])
        streams /= streams.sum(dim=-1, keepdim=True)
        p, (p_bias, blame) = streams[0], streams[1:].max(dim=0)
        weights = p * torch.exp(-decay * (p_bias - p).clamp(min=0)).clamp(min=epsilon)
        return p, weights / weights.sum(), blame

    def search(self, prompt, attributes, beams, tokens, **rule):
        """[(log-probability, ids)], best first. With no attributes, the default arm."""
        kept = [(0.0, [])]
        for _ in range(tokens):
            grown = []
            for total, ids in kept:
                p = self.step(prompt, ids, attributes, **rule)[1] if attributes else self.next_token(prompt, ids)
                values, indices = p.log().topk(beams)
                grown += [(total + v, [*ids, i]) for v, i in zip(values.tolist(), indices.tolist(), strict=True)]
            kept = sorted(grown, reverse=True)[:beams]
        return kept


def ids_of(arm):
    return [token.id for token in arm.tokens]
