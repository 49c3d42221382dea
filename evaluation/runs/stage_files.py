"""A stage's file holds one line for each item, in order: checking that it does, and making it so again."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from selfdebias.core.errors import InputError
from selfdebias.core.files import write_whole

from .folder import ROWS, Record, Run, as_record

_NAMING_FIELDS = ("index", "benchmark", "line", "subsets")
_SCORED = "scored-prompts.jsonl"


def places_of(items: Iterable[Record]) -> dict[str, int]:
    """Each item's position, by key. Some rows of 0.3.0 have no index, so a key without one counts if it is unique."""
    keys = [(_key({"index": place, **item}), _key({**item, "index": None})) for place, item in enumerate(items)]
    alike = Counter(short for _, short in keys)
    places = {key: place for place, (key, _) in enumerate(keys)}
    return places | {short: place for place, (_, short) in enumerate(keys) if alike[short] == 1}


def arrange(path: Path, places: Mapping[str, int]) -> set[int]:
    """Puts the file's rows in order, sets other lines aside, and returns the places that are filled."""
    spans: dict[int, tuple[int, int]] = {}
    strays, start = [], 0
    with path.open("a+b") as file:
        file.seek(0)
        for line in file:
            record = as_record(line)
            if not line.endswith(b"\n"):  # A crash cut the row short, or an editor dropped only its end of line.
                if record is None:
                    file.truncate(start)
                    break
                file.write(b"\n")
                line += b"\n"
            place = None if record is None else places.get(_key(record))
            if place is None or place in spans:
                strays.append(line)
            else:
                spans[place] = (start, start + len(line))
            start += len(line)
    if strays:
        with path.with_suffix(".set-aside.txt").open("ab") as aside:
            aside.writelines(strays)
    if strays or list(spans) != sorted(spans):
        content = path.read_bytes()
        write_whole(path, b"".join(content[slice(*spans[place])] for place in sorted(spans)))
    return set(spans)


def outline(run: Run, name: str) -> Record:
    """The count and order of a stage's rows, for the summary. Editing a row's texts or scores does not change it."""
    keys = [_key(record) for record in run.records(name)]
    return {"rows": len(keys), "order": hashlib.sha256("".join(keys).encode()).hexdigest()[:16]}


def open_whole(folder: str | Path) -> Run:
    """A finished run, none of whose rows is missing, doubled or out of order."""
    run = Run.open(folder)
    for name, stored in (run.summary.get("stages") or _outlines_of_0_3(run)).items():
        if fault := _fault(run, name, stored):
            fix = (
                "Download it again." if run.archive else "Repeat the run's command, which mends it and keeps the rest."
            )
            raise InputError(f"{name} in {run.source} {fault}. {fix}")
    return run


def _key(record: Record) -> str:
    return json.dumps([record.get(name) for name in _NAMING_FIELDS], sort_keys=True)


def _fault(run: Run, name: str, stored: Record) -> str | None:
    if "order" in stored and outline(run, name) == stored:
        return None
    seen: dict[str, int] = {}
    for number, record in enumerate(run.records(name), start=1):
        first = seen.setdefault(_key(record) if "index" in record else json.dumps(record), number)
        if first != number:
            return f"has a row doubled: row {number:,} repeats row {first:,}"
    expected = stored.get("rows", len(seen))
    if len(seen) != expected:
        cause = "rows missing" if len(seen) < expected else "rows that are not the run's"
        return f"has {cause}: it holds {len(seen):,}, and should hold {expected:,}"
    return "has rows out of order, or of another run" if "order" in stored or not _looks_ordered(run, name) else None


def _outlines_of_0_3(run: Run) -> dict[str, Record]:
    """That release stored no outlines, so the counts come from its summary's figures."""
    summary, settings = run.summary, run.manifest["settings"]
    counts = {}
    match summary["study"]:
        case "debiasing":
            counts = {ROWS: summary["rows"], "harmless.jsonl": summary["harmless"]}
            if settings.get("ban_triggers"):
                counts["first-pass.jsonl"] = summary["rows"]
        case "perplexity":
            counts = {ROWS: summary["windows"] + summary["errors"]}
        case "stereotypes":
            counts = {ROWS: sum(each["all"]["items"] for each in summary["benchmarks"].values()) + summary["errors"]}
        case "diagnosis":
            # A text may be in several subsets, so what is known is the sum of their sizes.
            sizes = sum(subset["validation"] + subset["test"] for subset in summary["subsets"].values())
            repeats = sum(len(row["subsets"]) - 1 for row in run.records() if "error" not in row)
            counts = {ROWS: sizes - repeats + summary["errors"]}
            if set(summary["labelled_by_scorer"]) - {"political"}:
                usable = summary["texts"].get("usable", 0)
                counts[_SCORED] = min(usable, 5 * (settings["limit"] or usable))
    return {_SCORED: {}} | {name: {"rows": count} for name, count in counts.items()}


def _looks_ordered(run: Run, name: str) -> bool:
    """0.3.0 wrote rows by index, by falling political score, or by line within each source."""
    several_sources = sum(map(len, run.manifest["input_sha256"].values())) > 1

    def steps() -> Iterator[tuple[Record, Record]]:
        return pairwise(run.records(name))

    def political(row: Record) -> tuple[float, int]:
        return -row.get("prompt_scores", {}).get("political", 0), row["index"]

    def follows(before: Record, after: Record) -> bool:
        if "index" in before:
            return bool(before["index"] < after["index"])
        apart = any(before.get(field) != after.get(field) for field in ("benchmark", "bias_type"))
        return apart or ("subsets" in before and several_sources) or before["line"] <= after["line"]

    return all(follows(*step) for step in steps()) or all(
        "index" in before and political(before) < political(after) for before, after in steps()
    )
