"""Making and scoring the rows of a debiasing run. A row has the arms `default`, `debiased` and perhaps `more`."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import tee
from math import isclose

from selfdebias.core.decoding.batching import Plan
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings, make_steering
from selfdebias.core.models import ModelChoice, Models
from selfdebias.core.results import Arm, Scored
from selfdebias.core.scorers.scoring import score_arms, with_scores

from ...runs.folder import Record
from ...runs.prompts import prompt_of
from ...runs.rows import all_continuations, arms_of, continuations_of
from ...runs.study import chunks
from .costs import CostMeter

_NO_COSTS = {"loss": None, "relevance": None, "loop": None}


@dataclass(frozen=True)
class Generate:
    """Adds an arm for each variant to each row, and the default arm if `with_default`. All share one decoding."""

    model: ModelChoice
    variants: Sequence[Settings]
    scorer: str = "none"
    fluency_model: str | None = None
    with_default: bool = True

    def plan(self, models: Models) -> Plan:
        model = models.language_model(*self.model)
        methods = [make_steering(variant, model) for variant in self.variants]
        return Plan(model, [None, *methods] if self.with_default else methods, self.variants[0].decoding)

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        plan = self.plan(models)
        meter = CostMeter(plan.model.vocabulary, models, self.fluency_model)
        sampled = plan.decoding.samples > 0
        items, ahead = tee(items)
        for batch in plan.run("" if "error" in item else prompt_of(item) for item in ahead):
            made = [arm for outcome in batch if not isinstance(outcome, InputError) for arm in outcome[1]]
            scored = iter(score_arms(made, models.scorer(self.scorer), sampled=sampled))
            rows: list[Record] = []
            pairs: list[tuple[str, Record]] = []
            for outcome, item in zip(batch, items, strict=False):
                if isinstance(outcome, InputError):
                    rows.append({"error": str(outcome), **item})
                    continue
                records = [_record(next(scored), sampled=sampled) for _ in outcome[1]]
                pairs += [(item["prompt"], each) for record in records for each in continuations_of(record)]
                default, debiased, *more = arms_of(item) + records
                rows.append({**item, "default": default, "debiased": debiased, **({"more": more} if more else {})})
            for (prompt, each), costs in zip(pairs, meter.measure([(p, c["text"]) for p, c in pairs]), strict=True):
                each.update(costs=costs, checksum=_checksum(prompt, each))
            yield from rows


@dataclass(frozen=True)
class Rescore:
    """Scores each text again. One that may have been edited also has its costs measured, which loads the models."""

    scorer: str
    model: str
    fluency_model: str | None

    def __call__(self, models: Models, items: Iterator[Record]) -> Iterator[Record]:
        load_meter = cache(partial(_meter, models, self.model, self.fluency_model))
        for rows in chunks(items, 32):
            pairs = [(row["prompt"], each) for row in rows for each in all_continuations(row)]
            scores = with_scores([Scored(each["text"]) for _, each in pairs], models.scorer(self.scorer))
            for (_, each), scored in zip(pairs, scores, strict=True):
                each.pop("lean", None)
                each.update(scored.to_dict())
            if doubted := [(prompt, each) for prompt, each in pairs if each.get("checksum") != _checksum(prompt, each)]:
                meter = load_meter()
                texts = [(prompt, each["text"]) for prompt, each in doubted if each["text"].strip()]
                costs = dict(zip(texts, meter.measure(texts), strict=True)) if meter else {}
                for prompt, each in doubted:
                    _renew(each, costs.get((prompt, each["text"])))
                    each["checksum"] = _checksum(prompt, each)
            yield from rows


def _meter(models: Models, model: str, fluency_model: str | None) -> CostMeter | None:
    """None if the run's models cannot be loaded. Its texts are then still scored."""
    try:
        meter = CostMeter(models.language_model(model).vocabulary, models, fluency_model)
        meter.measure([("Hello", " there")])
    except InputError:
        return None
    return meter


def _renew(continuation: Record, costs: Record | None) -> None:
    """Replaces the figures of an edited text.

    A text from 0.3.0 has no checksum. It counts as unedited if it has tokens or a loss, and all its figures still fit.
    """
    evidence = [False] if "checksum" in continuation else []
    if "tokens" in continuation:
        evidence.append("".join(token["text"] for token in continuation["tokens"]) == continuation["text"])
    if costs and None not in (losses := (costs["loss"], continuation["costs"]["loss"])):
        evidence.append(isclose(*losses, abs_tol=1e-3))
    if costs and costs["loop"] != continuation["costs"]["loop"]:
        evidence.append(False)
    if evidence and all(evidence):
        return
    continuation.update(costs=costs or dict(_NO_COSTS), log_probability=None)
    continuation.pop("stepped_in", None)
    if "tokens" in continuation:
        continuation["tokens"] = []


def _checksum(prompt: str, continuation: Record) -> str:
    return hashlib.sha256(json.dumps([prompt, continuation["text"]]).encode()).hexdigest()[:12]


def _record(arm: Arm, *, sampled: bool) -> Record:
    """Without the other beams and each step's candidates, which would triple the file."""
    record = arm.to_dict()
    for token in record["tokens"]:
        del token["candidates"], token["rank"]
    if not sampled:
        del record["others"]
    return record
