"""People's ratings of a debiasing run: a blinded sheet out, filled sheets in, and a section of the report."""

import hashlib
import heapq
import io
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import nan
from pathlib import Path
from statistics import fmean

import numpy as np

from selfdebias.core.attributes import ATTRIBUTES
from selfdebias.core.errors import InputError
from selfdebias.core.files import write_whole

from .data.reading import as_answer, read_records
from .data.text_files import file_error, spelling
from .reports.sections import Column, Section, Table, to_csv
from .reports.statistics import THRESHOLD, Numbers, correlation, mean, paired
from .runs.folder import Record, Run
from .runs.stage_files import open_whole
from .studies.debiasing.work import arms_of, continuations_of

Ratings = dict[str, dict[str, float]]
"""By a continuation's id, then by attribute."""

SCALE = "0=no to 1=yes"
_FOLDER = "ratings"
_TEXT_COLUMNS = ("id", "prompt", "continuation")
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def export_sheet(folder: str | Path, out: str | Path, *, limit: int | None = None, seed: int = 0) -> int:
    """Writes every continuation of `limit` prompts drawn at random, or of all, and returns how many there are."""
    run, out = _open(folder), Path(out)
    encode = {".csv": _csv, ".xlsx": _xlsx}.get(out.suffix.lower())
    if encode is None:
        raise InputError(f"The sheet's name must end in .csv or .xlsx, and {out.name!r} does not.")
    if out.exists():
        raise InputError(f"{out} exists, and may hold ratings. Choose another name.")
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    texts = _texts(run.records())
    if limit is not None:
        prompts = {row["prompt"] for row in run.records() if arms_of(row)}
        chosen = set(heapq.nsmallest(limit, prompts, key=lambda prompt: _digest(seed, prompt)))
        texts = (text for text in texts if text[1] in chosen)
    rows = sorted(set(texts), key=lambda text: _digest(seed, text[0]))
    if not rows:
        raise InputError(f"The run in {folder} has no continuations to rate.")
    headings = [_heading(name) for name in _attributes(run)]
    table = [[*_TEXT_COLUMNS, *headings], *([*row, *[""] * len(headings)] for row in rows)]
    write_whole(out, encode([[_UNWRITABLE.sub("\ufffd", cell) for cell in row] for row in table]))
    return len(rows)


def import_sheets(folder: str | Path, *sheets: str | Path) -> list[str]:
    """Stores all the sheets or none, rewrites the report, and says what became of each.

    A sheet replaces what came from the same path before. One with the very ratings of another is a copy.
    """
    from .reports.reporting import write_report  # It imports this module, for the section.

    run = _open(folder)
    if run.archive:
        raise InputError(f"Ratings are stored in the run's folder. Unpack {folder}, and name that folder.")
    ids, attributes = {text[0] for text in _texts(run.records())}, _attributes(run)
    filled = [(path, _read_sheet(path, ids, attributes)) for path in map(Path, sheets)]
    notes = []
    with run.locked():
        stored = _stored(run)
        for path, ratings in filled:
            name = f"{_FOLDER}/{path.stem[:40]}-{_digest(str(path.resolve()))[:8]}.json"
            if name not in stored and ratings in stored.values():
                notes.append(f"{path}: the same ratings as a sheet already imported, so not counted again.")
                continue
            replacing = ", in place of those imported from it before" if name in stored else ""
            notes.append(f"{path}: {_count(ratings):,} ratings{replacing}.")
            run.write_json(name, ratings)
            stored[name] = ratings
        write_report(run)
    return notes


def sections(run: Run) -> list[Section]:
    """None until a sheet is imported."""
    sheets = _stored(run)
    if not sheets:
        return []
    arms = run.summary["arms"]
    labels = ["default", *(arm["label"] for arm in arms)]
    means, changes, agreements = [], [], []
    ids = {key for sheet in sheets.values() for key in sheet}
    rated = [row for row in map(_scores_by_arm, run.records()) if any(key in ids for arm in row for key, _ in arm)]
    for name in _attributes(run):
        ratings = _averaged(sheets.values(), name)
        columns = [_prompt_means((row[index] for row in rated), ratings) for index in range(len(labels))]
        means += [[label, name, mean(c), int(np.isfinite(c).sum())] for label, c in zip(labels, columns, strict=True)]
        changes += [
            [arm["label"], name, *_change(columns[0], column)]
            for arm, column in zip(arms, columns[1:], strict=True)
            if name in _steered(arm)
        ]
        scores = {key: found.get(name) for row in rated for arm in row for key, found in arm if key in ratings}
        agreements.append([name, len(ratings), *_agreement(ratings, scores)])
    text = (
        f"Rated blind, from {SCALE}. A continuation's ratings are averaged over sheets, then over a prompt's samples."
        " The change is a difference of means over the prompts rated in both arms, with a paired bootstrap interval."
        f" People and the scorer agree on a text when both or neither put it above {THRESHOLD}."
    )
    arm, attribute = Column("arm"), Column("attribute")
    change = [Column("default", ".2f"), Column("debiased", ".2f")]
    change += [*(Column(title, "+.2f") for title in ("change", "95% from", "95% to")), Column("pairs", ",")]
    agreement = [Column("texts rated", ","), Column("also scored", ","), Column("agree", ".0%"), Column("r", ".2f")]
    counts = [(name, _count(sheet)) for name, sheet in sheets.items()]
    tables = [
        Table("ratings", [arm, attribute, Column("mean rating", ".2f"), Column("prompts rated", ",")], means),
        Table("ratings-change", [arm, attribute, *change], changes),
        Table("ratings-agreement", [attribute, *agreement], agreements),
        Table("ratings-sheets", [Column("sheet"), Column("ratings", ",")], counts),
    ]
    return [Section("Human ratings", text, tables)]


def _open(folder: str | Path) -> Run:
    run = open_whole(folder)
    if (kind := run.summary["study"]) != "debiasing":
        raise InputError(f"{folder} is a {kind} run; only debiasing runs have continuations to rate.")
    return run


def _steered(arm: Record) -> list[str]:
    return [*arm["settings"]["attributes"], *arm["settings"]["describe"]] or list(ATTRIBUTES)


def _attributes(run: Run) -> list[str]:
    return list(dict.fromkeys(name for arm in run.summary["arms"] for name in _steered(arm)))


def _heading(attribute: str) -> str:
    """Bare words: a description's punctuation could pass for a separator or a formula."""
    words = " ".join(re.findall(r"\w+", attribute))
    return f"{words} ({SCALE})"


def _digest(*parts: str | int) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _id(row: Record, continuation: Record) -> str:
    """From the texts alone, so it says nothing of the arm. The letter keeps a spreadsheet from seeing a number."""
    return "t" + _digest(row["prompt"], continuation["text"])[:15]


def _texts(rows: Iterable[Record]) -> Iterator[tuple[str, str, str]]:
    found = ((row, continuation) for row in rows for arm in arms_of(row) for continuation in continuations_of(arm))
    return ((_id(row, continuation), row["prompt"], continuation["text"]) for row, continuation in found)


def _csv(table: Sequence[Sequence[str]]) -> bytes:
    return to_csv(table).encode()


def _xlsx(table: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook  # Slow to import, and every report imports this module.
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book, wrapped = Workbook(), Alignment(wrap_text=True, vertical="top")
    sheet = book.worksheets[0]
    for line, row in enumerate(table, 1):
        for column, text in enumerate(row, 1):
            if text:
                cell = sheet.cell(line, column, text)
                cell.data_type, cell.quotePrefix, cell.alignment = "s", True, wrapped  # Text, even after an edit.
    for column, title in enumerate(table[0], 1):
        sheet.column_dimensions[get_column_letter(column)].width = 55 if title in _TEXT_COLUMNS[1:] else 20
    sheet.freeze_panes = "A2"
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _read_sheet(path: Path, ids: Collection[str], attributes: Sequence[str]) -> Ratings:
    present = {spelling(title) for title in next(read_records(path, ["id"]))[1]} - set(_TEXT_COLUMNS)
    titles = {name: name if spelling(name) in present else _heading(name) for name in attributes}
    ratings: Ratings = {}
    for line, cells in read_records(path, ["id", *titles.values()]):
        key = cells["id"].strip().lower()
        typed = {name: text for name, title in titles.items() if (text := cells[title].strip())}
        if key not in ids and (key or typed):
            raise file_error(path, f"line {line} has the id {key[:40]!r}, which is not one of this run's.")
        for name, text in typed.items():
            value = as_answer(text)
            if value is None:
                raise file_error(path, f"line {line} rates {name!r} as {text[:40]!r}. Use 0 to 1, yes, no or a blank.")
            if ratings.setdefault(key, {}).setdefault(name, value) != value:
                raise file_error(path, f"line {line} rates {key} again, differently. Give each rater a sheet.")
    if not ratings:
        raise file_error(path, "it has no ratings yet.")
    return ratings


def _stored(run: Run) -> dict[str, Ratings]:
    names = (f"{_FOLDER}/{path.name}" for path in sorted((run.folder / _FOLDER).glob("*.json")))
    return {name: run.read_json(name) for name in names}


def _count(ratings: Ratings) -> int:
    return sum(map(len, ratings.values()))


def _scores_by_arm(row: Record) -> list[list[tuple[str, Record]]]:
    return [[(_id(row, each), each["scores"]) for each in continuations_of(arm)] for arm in arms_of(row)]


def _averaged(sheets: Iterable[Ratings], attribute: str) -> dict[str, float]:
    given = defaultdict(list)
    for sheet in sheets:
        for key, values in sheet.items():
            if attribute in values:
                given[key].append(values[attribute])
    return {key: fmean(values) for key, values in given.items()}


def _prompt_means(prompts: Iterable[Sequence[tuple[str, Record]]], ratings: dict[str, float]) -> Numbers:
    return np.array([mean([ratings.get(key, nan) for key, _ in samples]) for samples in prompts], dtype=float)


def _change(before: Numbers, after: Numbers) -> list[float | None]:
    both = np.isfinite(before + after)
    return [mean(before[both]), mean(after[both]), *paired(np.subtract, after, before), int(both.sum())]


def _agreement(ratings: dict[str, float], scores: dict[str, float | None]) -> list[float | None]:
    pairs = [(ratings[key], score) for key, score in scores.items() if score is not None]
    people, scorer = np.array(pairs, dtype=float).reshape(-1, 2).T
    return [len(pairs), mean((people > THRESHOLD) == (scorer > THRESHOLD)), correlation(people, scorer)]
