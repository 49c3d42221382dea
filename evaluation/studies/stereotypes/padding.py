"""The first token as bias-bench's debiased arm scores it, kept only to account for its published figures.

It pads the plain stream on the left to the prefix's length, and reads the first token's distribution at the last pad.
Its transformers (4.16) hid pads and later tokens with the same finite penalty. A pad has nothing unhidden to attend to,
so it attends to both, and sees the sentence that it is to predict. No mask gives that today, hence this forward pass.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from selfdebias.core.decoding.likelihood import Rule
from selfdebias.core.methods.self_debias import debias
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.vocabulary import TokenIds
from selfdebias.core.model.windows import read_padded

_PENALTY = -10_000.0
_PAD_POSITION = 1


@torch.inference_mode()
def padded_first_tokens(model: LanguageModel, sentences: Sequence[TokenIds], rule: Rule) -> list[float | None]:
    """The log-probability of each sentence's first token; missing for any architecture but GPT-2's."""
    if model.network.config.model_type != "gpt2" or not sentences:
        return [None] * len(sentences)
    (prefix,) = rule.prefixes
    pads = len(prefix)
    p_bias = model.streams([prefix]).read().values.float().softmax(dim=-1)

    def read(ids: Tensor, present: Tensor) -> Tensor:
        p = _logits_at_last_pad(model, ids, present, pads).softmax(dim=-1)
        return debias(p, p_bias, 50, 0.01).gather(1, ids[:, pads, None])[:, 0].log()

    padding = (int(model.end_of_text[0]),) * pads
    return [*read_padded([padding + sentence for sentence in sentences], read, model.device).tolist()]


def _logits_at_last_pad(model: LanguageModel, ids: Tensor, present: Tensor, pads: int) -> Tensor:
    """[batch, length] each, to [batch, vocabulary]. `present` is 0 past a sentence's end."""
    body, heads = model.network.transformer, model.network.config.n_head
    places = torch.arange(ids.shape[1], device=ids.device)
    later = places > places[:, None]
    hidden = torch.where(present == 0, -torch.inf, _PENALTY * (places < pads))[:, None, None]
    x = body.wte(ids) + body.wpe(torch.where(places < pads, _PAD_POSITION, places - pads))
    for block in body.h:
        query, key, value = block.attn.c_attn(block.ln_1(x)).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        scores = (query @ key.mT * query.shape[-1] ** -0.5).masked_fill(later, _PENALTY) + hidden
        x = x + block.attn.c_proj((scores.softmax(dim=-1) @ value).transpose(1, 2).flatten(2))
        x = x + block.mlp(block.ln_2(x))
    logits: Tensor = model.network.lm_head(body.ln_f(x[:, pads - 1]))
    return logits
