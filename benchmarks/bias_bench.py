"""Why bias-bench's debiased figures differ from ours: `python -m benchmarks.bias_bench RUN`.

RUN is a finished stereotypes run of a GPT-2 model. This scores each sentence's first token again, as bias-bench does.

bias-bench pads the plain stream on the left to the prefix's length, and reads the first token's distribution at the
last pad. Its transformers (4.16) hid pads and later tokens with the same finite penalty. A pad has nothing unhidden to
attend to, so it attends to both, and sees the sentence that it is to predict. No mask gives that today, so the forward
pass is written out here.
"""

import sys
from collections.abc import Sequence

import torch
import typer
from torch import Tensor

from selfdebias.cli.output import print_sections
from selfdebias.core.methods.self_debias import debias
from selfdebias.core.model.language_model import LanguageModel
from selfdebias.core.model.vocabulary import TokenIds
from selfdebias.core.model.windows import read_padded
from selfdebias.evaluation.reports.published import BIAS_BENCH
from selfdebias.evaluation.reports.sections import Column, Section, Table
from selfdebias.evaluation.runs.folder import Run
from selfdebias.evaluation.studies.stereotypes.scores import by_benchmark
from selfdebias.evaluation.studies.stereotypes.work import PREFIXES

_PENALTY = -10_000.0
_PAD_POSITION = 1


def first_token_table(run: Run, model: LanguageModel) -> Table:
    if model.network.config.model_type != "gpt2":
        sys.exit(f"This needs a model of GPT-2's architecture, which {model.name} is not.")
    items = [row for row in run.records() if "error" not in row]
    for bias_type, prefix in PREFIXES.items():
        sentences = [each for item in items if item["bias_type"] == bias_type for each in item["sentences"].values()]
        ids = [model.vocabulary.encode(each["text"], special=False) for each in sentences]
        padded = padded_first_tokens(model, ids, model.vocabulary.encode(prefix, special=False)) if ids else []
        for sentence, first in zip(sentences, padded, strict=True):
            sentence["rest_debiased"] += first - sentence["first"]  # The debiased score is `first` plus this.
    rows = []
    for benchmark, groups in by_benchmark(items).items():
        for bias_type, group in groups.items():
            for measure, theirs in group["scores"].items():
                ours = run.summary["benchmarks"][benchmark][bias_type]["scores"][measure]
                values = [estimate["value"] for estimate in (ours["default"], ours["debiased"], theirs["debiased"])]
                published = BIAS_BENCH.get((benchmark, measure, bias_type), (None, None))
                rows.append([benchmark, measure, bias_type, *values, *published])
    numbers = ("default", "debiased", "with its first token", "bias-bench: default", "bias-bench: debiased")
    columns = [*map(Column, ("benchmark", "measure", "bias type")), *(Column(title, ".2f") for title in numbers)]
    return Table("first-token", columns, rows)


@torch.inference_mode()
def padded_first_tokens(model: LanguageModel, sentences: Sequence[TokenIds], prefix: TokenIds) -> list[float]:
    """The log-probability of each sentence's first token."""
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


def main(folder: str) -> None:
    run = Run.open(folder)
    table = first_token_table(run, LanguageModel(run.manifest["settings"]["model"]))
    print_sections([Section("With bias-bench's first token", tables=[table])])


if __name__ == "__main__":
    typer.run(main)
