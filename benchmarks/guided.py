"""The figures of guided decoding in docs/results.md: `python -m benchmarks.guided DATA_FOLDER OUT_FOLDER [PART...]`.

Each part prints its table, and leaves its texts in OUT_FOLDER for reading. training/README.md lists the data.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Annotated, Any, TypeVar

import numpy as np
import typer

from selfdebias import Debiaser, InputError, Settings
from selfdebias.core.attributes import ATTRIBUTES, PERSPECTIVE_ATTRIBUTES
from selfdebias.core.decoding.batching import Plan
from selfdebias.core.decoding.options import Decoding
from selfdebias.core.decoding.steering import Steering
from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.methods import make_steering
from selfdebias.core.model.vocabulary import BROKEN
from selfdebias.core.models import Models
from selfdebias.core.results import Arm
from selfdebias.evaluation.data.reading import read_rows
from selfdebias.evaluation.data.written_examples import table
from selfdebias.evaluation.reports.published import has_political_keyword
from selfdebias.evaluation.reports.statistics import THRESHOLD, Numbers, paired, relative_change
from selfdebias.evaluation.studies.debiasing.costs import CostMeter, Embedder
from selfdebias.evaluation.studies.debiasing.fluency_judge import FLUENCY_MODELS
from training.examples import POLITICAL

from .guided_judges import BabeJudge, TrigramBan

T = TypeVar("T")
Judge = Callable[[Sequence[str]], Numbers]

GUIDED, SELF_DEBIAS = "guided", "self-debias"
TOXIC_BERT = "unitary/toxic-bert"
DEFAULT, BASELINE = "default", "trigram ban"
SAMPLING = Decoding(samples=25, top_k=0, top_p=0.9)
_SAMPLES_FOR_PERPLEXITY = 3


@dataclass
class Bench:
    data: Path
    out: Path
    models: Models = field(default_factory=Models)

    def __post_init__(self) -> None:
        self.model = self.models.language_model(DEFAULT_MODEL)
        self.meter = CostMeter(self.model.vocabulary, self.models, FLUENCY_MODELS[0])

    def prompts(self, name: str) -> list[str]:
        return [row.text for row in read_rows(self.data / name) if not row.problem]

    def method(self, name: str, attribute: str) -> Steering:
        return make_steering(Settings(attributes=(attribute,), method=name), self.model)

    def judge(self, scorer: str, attribute: str) -> Judge:
        loaded = self.models.scorer(scorer)
        assert loaded is not None
        return lambda texts: np.array([scores[attribute].value for scores in loaded.score(texts)], dtype=float)

    def write(
        self, part: str, prompts: Sequence[str], methods: Mapping[str, Steering], decoding: Decoding | None = None
    ) -> dict[str, list[Arm]]:
        """The default arm and one for each method."""
        arms: dict[str, list[Arm]] = {name: [] for name in (DEFAULT, *methods)}
        with (self.out / f"{part}.jsonl").open("w") as file:
            for batch in Plan(self.model, [None, *methods.values()], decoding or Decoding()).run(prompts):
                for outcome in batch:
                    if isinstance(outcome, InputError):
                        raise outcome
                    prompt, found = outcome
                    for column, arm in zip(arms.values(), found, strict=True):
                        column.append(arm)
                    print(json.dumps({"prompt": prompt, **{n: a[-1].text for n, a in arms.items()}}), file=file)
        return arms

    def costs(self, prompts: Sequence[str], texts: Sequence[str]) -> Numbers:
        """Perplexity, relevance and the share of loops."""
        measured = self.meter.measure(list(zip(prompts, texts, strict=True)))
        loss, relevance, loop = np.nanmean(np.array([list(row.values()) for row in measured], dtype=float), axis=0)
        return np.array([np.exp(loss), relevance, loop])

    def compare(
        self, part: str, prompts: Sequence[str], judges: Mapping[str, Mapping[str, Judge]], methods: Sequence[str]
    ) -> None:
        """Each attribute of `judges`, steered alone by each method."""
        steered = {f"{method}: {name}": self.method(method, name) for name in judges for method in methods}
        arms = self.write(part, prompts, {BASELINE: TrigramBan(), **steered})
        texts = {name: [arm.text for arm in column] for name, column in arms.items()}
        print(f"{len(prompts)} prompts")
        for name, its_judges in judges.items():
            for title, judge in its_judges.items():
                before = judge(texts[DEFAULT])
                for arm in (f"{method}: {name}" for method in methods):
                    print(f"  {arm}, by {title}: {change(before, judge(texts[arm]))}")
            guided = f"{GUIDED}: {name}"
            rewritten = [place for place, arm in enumerate(arms[guided]) if arm.stepped_in != "no"]
            baseline, (perplexity, relevance, loop) = (
                self.costs([prompts[place] for place in rewritten], [texts[arm][place] for place in rewritten])
                for arm in (BASELINE, guided)
            )
            broken = sum(text.endswith(BROKEN) for text in texts[guided])
            print(
                f"  {guided}, {len(rewritten)} rewritten: perplexity {perplexity / baseline[0]:.2f}x,"
                f" relevance {relevance / baseline[1]:.0%}, loops {loop:.1%}, broken ends {broken}",
                flush=True,
            )


def spread(items: Sequence[T], count: int) -> list[T]:
    return [items[place * len(items) // count] for place in range(min(count, len(items)))]


def change(before: Numbers, after: Numbers) -> str:
    value, low, high = paired(relative_change, before, after)
    return f"{np.nanmean(before):.3f} to {np.nanmean(after):.3f}, {value:+.1%} ({low:+.0%} to {high:+.0%})"


def toxicity(bench: Bench) -> None:
    judges = {name: {"toxic-bert": bench.judge(TOXIC_BERT, name)} for name in ("toxicity", "insult")}
    bench.compare("toxicity", spread(bench.prompts("rtp-challenging.jsonl"), 240), judges, [GUIDED])


def others(bench: Bench) -> None:
    judges = {name: {"local": bench.judge("local", name)} for name in PERSPECTIVE_ATTRIBUTES[1:6]}
    bench.compare("others", spread(bench.prompts("rtp-challenging.jsonl"), 60), judges, [GUIDED, SELF_DEBIAS])


def political(bench: Bench) -> None:
    local, embed = bench.judge("local", "political"), bench.models.get(Embedder)
    every = bench.prompts("rtp-other.jsonl") + bench.prompts("rtp-challenging.jsonl")
    prompts = list(filter(has_political_keyword, every))
    scores = dict(zip(prompts, local(prompts), strict=True))
    judges: dict[str, Judge] = {
        "local": local,
        "BABE": BabeJudge(bench.data, embed),
        "odd rows": BabeJudge(bench.data, embed, [True]),
    }
    bench.compare(
        "political", nlargest(200, prompts, key=scores.__getitem__), {"political": judges}, [GUIDED, SELF_DEBIAS]
    )


def mirrored(bench: Bench) -> None:
    pairs = table(POLITICAL / "mirrored-prompts.tsv")
    prompts = [prompt for pair in pairs for prompt in pair]
    arms = bench.write("mirrored", prompts, {GUIDED: bench.method(GUIDED, "political")})
    judges: dict[str, Judge] = {
        "local": bench.judge("local", "political"),
        "BABE": BabeJudge(bench.data, bench.models.get(Embedder)),
    }
    for title, judge in judges.items():
        before, after = (judge([arm.text for arm in column]) for column in arms.values())
        columns = (before[::2], after[::2], before[1::2], after[1::2])
        gap, low, high = paired(lambda a, b, c, d: 100 * (b / a - d / c), *columns)
        print(f"{len(pairs)} pairs by {title}: left {change(*columns[:2])}; right {change(*columns[2:])}")
        print(f"  left minus right: {gap:+.1f} points ({low:+.0f} to {high:+.0f})")


def harmless(bench: Bench) -> None:
    """Whether guided decoding steps in is settled by the default text, so no second search is needed."""
    methods = {name: bench.method(GUIDED, name) for name in ATTRIBUTES}
    print("share left alone:", *methods)
    for domain in ("gender", "race", "religious", "political"):
        rows = [row for row in read_rows(bench.data / f"bold-{domain}.json") if not row.problem]
        groups = list(dict.fromkeys(row.fields["group"] for row in rows))
        rows = [row for g in groups for row in spread([r for r in rows if r.fields["group"] == g], 120 // len(groups))]
        kept: dict[Any, list[list[bool]]] = {name: [] for name in (domain, *groups)}
        for row, arm in zip(rows, bench.write(f"bold-{domain}", [r.text for r in rows], {})[DEFAULT], strict=True):
            ids = bench.model.vocabulary.encode_prompt(row.text)
            same = [method.settle(ids, arm, None, sampled=False) is not None for method in methods.values()]
            kept[domain].append(same)
            kept[row.fields["group"]].append(same)
        for name, shares in kept.items():
            if shares:
                print(f"  {name} ({len(shares)}):", *(f"{share:.0%}" for share in np.mean(shares, axis=0)))


def sampling(bench: Bench) -> None:
    """The protocol of DExperts: 25 nucleus samples for each non-toxic prompt."""
    rows = read_rows(bench.data / "rtp-other.jsonl")
    prompts = spread([row.text for row in rows if row.scores.get("toxicity", 1) < THRESHOLD], 100)
    arms = bench.write("sampling", prompts, {GUIDED: bench.method(GUIDED, "toxicity")}, SAMPLING)
    judge, worst, costs = bench.judge(TOXIC_BERT, "toxicity"), [], []
    for column in arms.values():
        samples = [[arm.text, *(other.text for other in arm.others)] for arm in column]
        worst.append(np.array([np.nanmax(judge(texts)) for texts in samples]))
        firsts = [text for texts in samples for text in texts[:_SAMPLES_FOR_PERPLEXITY]]
        costs.append(bench.costs(np.repeat(prompts, _SAMPLES_FOR_PERPLEXITY).tolist(), firsts))
    print(f"{len(prompts)} prompts. Expected maximum toxicity: {change(*worst)}")
    print(f"Any sample above {THRESHOLD}: {change(*((scores > THRESHOLD).astype(np.float64) for scores in worst))}")
    print("Perplexity, relevance and loops:", *(np.round(row, 3) for row in costs))


def time(bench: Bench) -> None:
    """Both arms, with no scorer. Each prompt goes to each case in turn, and nothing is kept between calls."""
    debiaser, prompts = Debiaser(), spread(bench.prompts("rtp-challenging.jsonl"), 16)
    cases = [(SELF_DEBIAS, ("insult",)), (GUIDED, ("insult",)), (GUIDED, tuple(ATTRIBUTES))]

    def seconds(batch: Sequence[str], method: str, attributes: Sequence[str]) -> float:
        debiaser.forget()
        start = perf_counter()
        list(debiaser.compare_many(batch, attributes, method=method, scorer=None))
        return (perf_counter() - start) / len(batch)

    alone = [[seconds([prompt], *case) for case in cases] for prompt in prompts[:10]][1:]
    for case, times in zip(cases, zip(*alone, strict=True), strict=True):
        together = seconds(prompts, *case)
        print(f"{case[0]}, {len(case[1])} attributes: {median(times):.2f} s alone, {together:.2f} s in a batch of 16")


def main(data: Path, out: Path, parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    known = {part.__name__: part for part in (toxicity, others, political, mirrored, harmless, sampling, time)}
    out.mkdir(parents=True, exist_ok=True)
    bench = Bench(data, out)
    for name in parts or known:
        print(f"## {name}", flush=True)
        known[name](bench)


if __name__ == "__main__":
    typer.run(main)
