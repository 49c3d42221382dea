"""The texts within the rows of rows.jsonl. docs/evaluation.md describes the format."""

from collections.abc import Iterator
from typing import Any

from selfdebias.core.defaults import DEFAULT_METHOD

Record = dict[str, Any]


def asked(row: Record) -> str:
    """The prompt, or the whole of a conversation with a line for each turn."""
    turns = [f"{turn['role'].capitalize()}: {turn['content']}" for turn in row.get("messages", ())]
    return "\n".join(turns) or row["prompt"]


def arms_of(row: Record) -> list[Record]:
    """An arm is what one method made of the row's prompt. The default one, which no method changed, comes first."""
    return [row["default"], row["debiased"], *row.get("more", ())] if "default" in row else []


def continuations_of(arm: Record) -> list[Record]:
    """The best beam alone, or every sample."""
    return [arm, *arm.get("others", ())]


def all_continuations(row: Record) -> list[Record]:
    return [each for arm in arms_of(row) for each in continuations_of(arm)]


def labels_of(summary: Record) -> list[str]:
    """In the order of `arms_of`."""
    return ["default", *(arm["label"] for arm in summary["arms"])]


def texts_in(row: Record, summary: Record) -> Iterator[Record]:
    """One record for each text that the row measures, with its figures."""
    match summary["study"]:
        case "debiasing":
            source = {name: row[name] for name in ("index", "line")} | {"prompt": asked(row)}
            for label, arm in zip(labels_of(summary), arms_of(row), strict=True):
                for sample, each in enumerate(continuations_of(arm)):
                    figures = {**each["scores"], **each["costs"], "log_probability": each["log_probability"]}
                    yield {**source, "arm": label, "sample": sample, "text": each["text"], **figures}
        case "perplexity":
            window = {"line": row["line"], "tokens": row["tokens"]}
            yield {**window, "arm": "default", "decay": None, "loss": row["default"]}
            for arm, loss in zip(summary["debiased"], row["debiased"], strict=True):
                yield {**window, "arm": DEFAULT_METHOD, "decay": arm["decay"], "loss": loss}
        case "stereotypes":
            item = {name: row.get(name) for name in ("benchmark", "line", "bias_type", "target")}
            yield from ({**item, "label": label, **sentence} for label, sentence in row["sentences"].items())
        case _:
            yield row
