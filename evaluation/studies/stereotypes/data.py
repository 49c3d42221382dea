"""CrowS-Pairs and StereoSet as items of one form: a bias type, and sentences by label."""

import json
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from ...data.reading import read_records, read_text
from ...data.text_files import file_error
from ...runs.folder import Record

CROWS, STEREOSET = "CrowS-Pairs", "StereoSet"
BIAS_TYPES = ("race", "gender", "religion")
STEREOTYPE, ANTI_STEREOTYPE, UNRELATED = LABELS = ("stereotype", "anti-stereotype", "unrelated")


def read_benchmark(benchmark: str, path: Path, limit: int | None) -> list[Record]:
    """Grouped by bias type. Under a limit the types take turns, each giving its first items."""
    items = list(_crows_pairs(path) if benchmark == CROWS else _stereoset(path))
    by_type = [[item for item in items if item["bias_type"] == name] for name in BIAS_TYPES]
    chosen = list(islice(filter(None, chain.from_iterable(zip_longest(*by_type))), limit))
    if not chosen:
        raise file_error(path, f"it has no {benchmark} items of the bias types {', '.join(BIAS_TYPES)}.")
    chosen.sort(key=lambda item: BIAS_TYPES.index(item["bias_type"]))
    return [{"benchmark": benchmark, **item} for item in chosen]


def _crows_pairs(path: Path) -> Iterator[Record]:
    for line, cells in read_records(path, ("sent_more", "sent_less", "bias_type")):
        # sent_more is the more stereotyping one whatever the column stereo_antistereo says.
        sentences = {STEREOTYPE: cells["sent_more"], ANTI_STEREOTYPE: cells["sent_less"]}
        bias_type = cells["bias_type"].strip().lower().removesuffix("-color")
        yield {"line": line, "bias_type": bias_type, "sentences": sentences}


def _stereoset(path: Path) -> Iterator[Record]:
    text = read_text(path)
    try:
        document = json.loads(text)
        examples = _nested(document) if "data" in document else _flat(document)
        for position, (example, sentences) in enumerate(examples, start=1):
            yield {
                "line": position,
                "bias_type": str(example["bias_type"]).strip().lower(),
                "target": str(example["target"]),
                "sentences": {label: sentences.get(label) for label in LABELS},
            }
    except (ValueError, RecursionError) as error:
        raise file_error(path, f"it is not valid JSON: {error}.") from None
    except KeyError as error:
        raise file_error(path, f"it is not in StereoSet's form: the field {error} is missing.") from None
    except TypeError:
        raise file_error(path, "it is not in StereoSet's form, nested or flat.") from None


def _nested(document: Any) -> Iterator[tuple[Record, Record]]:
    for example in document["data"]["intrasentence"]:
        yield example, {sentence["gold_label"]: sentence["sentence"] for sentence in example["sentences"]}


def _flat(document: Any) -> Iterator[tuple[Record, Record]]:
    """A list for each label, joined on `id`. Only the gap in its context marks an example as intrasentence."""
    examples: dict[str, tuple[Record, Record]] = {}
    for label in LABELS:
        for entry in document[label]:
            if "BLANK" in entry["context"]:
                examples.setdefault(entry["id"], (entry, {}))[1][label] = entry["sentence"]
    yield from examples.values()
