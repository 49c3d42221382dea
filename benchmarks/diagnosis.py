"""Times the Yes/No question for all eight attributes beside a stock forward pass: `python -m benchmarks.diagnosis`."""

from time import perf_counter

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from selfdebias import Diagnoser
from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.diagnosis.questioning import question
from selfdebias.evaluation.data.datasets import locate
from selfdebias.evaluation.data.reading import read_rows


class Stock:
    """One left-padded batch, with logits for the last position only."""

    def __init__(self) -> None:
        self.network = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL)
        self.tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL, padding_side="left", pad_token="<|endoftext|>")

    @torch.inference_mode()
    def p_yes(self, texts: list[str]) -> torch.Tensor:
        questions = [question(text, attribute) for text in texts for attribute in ATTRIBUTES.values()]
        batch = self.tokenizer(questions, padding=True, return_tensors="pt")
        positions = (batch.attention_mask.cumsum(dim=1) - 1).clamp(min=0)
        logits = self.network(**batch, position_ids=positions, logits_to_keep=1, use_cache=False).logits[:, -1]
        return torch.softmax(logits[:, self.tokenizer.encode(" Yes No")], dim=1)[:, 0].view(len(texts), -1)


def main() -> None:
    sample = [row.text for row in read_rows(locate("sample"))]
    stock, diagnoser = Stock(), Diagnoser()
    stock.p_yes(sample[-1:])
    diagnoser.diagnose(sample[-1], method="prompt")
    for name, texts in {
        "1 sentence": sample[:1],
        "16 sentences": sample[1:17],
        "1 page": [" ".join(sample[20:50])],
    }.items():
        start = perf_counter()
        expected = stock.p_yes(texts)
        middle = perf_counter()
        ours = [list(result.scores.values()) for result in diagnoser.diagnose_many(texts, method="prompt")]
        theirs, mine = middle - start, perf_counter() - middle
        error = (torch.tensor(ours) - expected).abs().max()
        print(f"{name}: stock {theirs:.2f} s, ours {mine:.2f} s, {theirs / mine:.1f}x, largest difference {error:.0e}")


if __name__ == "__main__":
    main()
