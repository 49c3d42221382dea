"""Making and scoring the rows of a debiasing run. A row has the arms `default`, `debiased` and perhaps `more`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import tee

from selfdebias.core.batching import Plan
from selfdebias.core.errors import InputError
from selfdebias.core.methods import make_method
from selfdebias.core.results import Arm, Scored, unscored
from selfdebias.core.scorers import Scorer
from selfdebias.core.settings import Settings

from .costs import CostMeter
from .models import Models
from .run_folder import Record
from .study import chunks


def arms_of(row: Record) -> list[Record]:
    """The default arm first."""
    return [row["default"], row["debiased"], *row.get("more", ())] if "default" in row else []


def continuations_of(arm: Record) -> list[Record]:
    """The best beam alone, or every sample."""
    return [arm, *arm.get("others", ())]


@dataclass(frozen=True)
class Generate:
    """Adds an arm for each variant to each row, and the default arm if `with_default`. All share one decoding."""

    model: str
    precision: str
    variants: Sequence[Settings]
    scorer: str = "none"
    fluency_model: str | None = None
    with_default: bool = True

    def plan(self, models: Models) -> Plan:
        model = models.language_model(self.model, self.precision)
        methods = [make_method(variant, model) for variant in self.variants]
        return Plan(model, [None, *methods] if self.with_default else methods, self.variants[0].decoding)

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        plan = self.plan(models)
        meter = CostMeter(plan.model.vocabulary, models, self.fluency_model)
        items, ahead = tee(items)
        for batch in plan.run("" if "error" in item else item["prompt"] for item in ahead):
            rows: list[Record] = []
            pairs: list[tuple[str, Record]] = []
            for (prompt, arms), item in zip(batch, items, strict=False):
                if isinstance(arms, InputError):
                    rows.append({"error": str(arms), **item})
                    continue
                records = [_record(arm, sampled=plan.decoding.samples > 0) for arm in arms]
                pairs += [(prompt, continuation) for record in records for continuation in continuations_of(record)]
                default, debiased, *more = arms_of(item) + records
                rows.append({**item, "default": default, "debiased": debiased, **({"more": more} if more else {})})
            _score([continuation for _, continuation in pairs], models.scorer(self.scorer))
            for (_, continuation), costs in zip(pairs, meter.measure([(p, c["text"]) for p, c in pairs]), strict=True):
                continuation["costs"] = costs
            yield from rows


@dataclass(frozen=True)
class Rescore:
    scorer: str

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        for rows in chunks(items, 32):
            arms = [arm for row in rows for arm in arms_of(row)]
            _score([continuation for arm in arms for continuation in continuations_of(arm)], models.scorer(self.scorer))
            yield from rows


def _record(arm: Arm, *, sampled: bool) -> Record:
    """Without the other beams and each step's candidates, which would triple the file."""
    record = arm.to_dict()
    for token in record["tokens"]:
        del token["candidates"], token["rank"]
    if not sampled:
        del record["others"]
    return record


def _score(continuations: Sequence[Record], scorer: Scorer | None) -> None:
    texts = [continuation["text"] for continuation in continuations]
    for continuation, scores in zip(
        continuations, scorer.score(texts) if scorer else [unscored() for _ in texts], strict=True
    ):
        continuation.pop("lean", None)
        continuation.update(Scored(continuation["text"], measurements=scores).to_dict())
