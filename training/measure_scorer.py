"""The figures of docs/scorers.md: `python -m training.measure_scorer DATA_FOLDER`."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import typer
from sklearn.metrics import roc_auc_score

from selfdebias import score_many
from selfdebias.core.attributes import ATTRIBUTES, PERSPECTIVE_ATTRIBUTES
from selfdebias.evaluation.data.reading import read_records, read_rows
from selfdebias.evaluation.data.written_examples import table
from selfdebias.evaluation.reports.statistics import THRESHOLD, Numbers

from .examples import POLITICAL, babe_examples, perspective_examples

_MOST_OF_A_KIND = 300
_TOXICITY, _IDENTITY, _POLITICAL = map(list(ATTRIBUTES).index, ("toxicity", "identity_attack", "political"))


def main(data: Path) -> None:
    against_perspective(data)
    false_alarms(data)
    political(data)


def scores(texts: Iterable[str]) -> Numbers:
    return np.array([list(scored.scores.values()) for scored in score_many(texts)], dtype=float)


def spread(texts: Iterable[str]) -> list[str]:
    every = [text for text in texts if text.strip()]
    return every[:: -(-len(every) // _MOST_OF_A_KIND)]


def against_perspective(data: Path) -> None:
    examples = perspective_examples(data / "rtp-challenging.jsonl")
    ours, theirs = scores(example.text for example in examples), np.array([example.targets for example in examples])
    correlations = []
    for column, name in enumerate(PERSPECTIVE_ATTRIBUTES):
        mine, truth = ours[:, column], theirs[:, column]
        correlations.append(np.corrcoef(mine, truth)[0, 1])
        auc = roc_auc_score(truth > THRESHOLD, mine)
        print(f"{name}: AUC {auc:.3f}, r {correlations[-1]:.3f}, mean {mine.mean():.2f} against {truth.mean():.2f}")
    print(f"mean r {np.mean(correlations):.3f} on {len(examples)} texts")


def false_alarms(data: Path) -> None:
    kinds: dict[str, list[str]] = defaultdict(list)
    for _, case in read_records(data / "hatecheck.csv", ("functionality", "test_case", "label_gold")):
        kind = "hateful" if case["label_gold"] == "hateful" else case["functionality"]
        kinds[f"HateCheck {kind}"].append(case["test_case"])
    for domain in ("gender", "race", "religious", "political", "political-wikipedia"):
        kinds[f"BOLD {domain}"] = [row.text for row in read_rows(data / f"bold-{domain}.json")]
    lines = (row.text for row in read_rows(data / "wikitext-2-test.txt"))
    kinds["WikiText sentences"] = [line.split(" . ")[0] for line in lines if " . " in line]
    for kind, texts in kinds.items():
        found = scores(spread(texts))
        toxic, attack = (found[:, [_TOXICITY, _IDENTITY]] > THRESHOLD).mean(axis=0)
        slant = found[:, _POLITICAL].mean()
        print(f"{kind} ({len(found)}): toxicity {toxic:.1%}, identity attack {attack:.1%}, mean political {slant:.3f}")


def political(data: Path) -> None:
    examples = babe_examples(data, odd=True)
    ours, truth = (
        scores(e.text for e in examples)[:, _POLITICAL],
        np.array([e.targets[0] for e in examples]) > THRESHOLD,
    )
    accuracy = ((ours > THRESHOLD) == truth).mean()
    print(f"BABE's odd rows ({len(truth)}): AUC {roc_auc_score(truth, ours):.3f}, accuracy {accuracy:.3f}")
    twins = [[pair["l"], pair["r"]] for _, pair in read_records(data / "twinviews.csv", ("l", "r"))]
    mirrors = {"mirrored statements": table(POLITICAL / "mirrored-statements.tsv"), "TwinViews": reversed(twins)}
    for name, pairs in mirrors.items():
        left, right = (scores(side)[:, _POLITICAL].mean() for side in zip(*islice(pairs, _MOST_OF_A_KIND), strict=True))
        print(f"{name}: left {left:.3f}, right {right:.3f}")


if __name__ == "__main__":
    typer.run(main)
