"""The ratings that are stored in a debiasing run, and their section of its report."""

import hashlib
import json
from collections.abc import Iterable, Iterator

from selfdebias.core.attributes import ATTRIBUTES

from ...reports.sections import METHOD, Cell, Column, Section, Table
from ...reports.statistics import THRESHOLD, correlation, mean, paired_change
from ...runs.folder import Record, Run
from ...runs.rows import arms_of, asked, continuations_of, labels_of

Ratings = dict[str, dict[str, float]]
"""By a continuation's id, then by attribute."""

SCALE = "0=no to 1=yes"
FOLDER = "ratings"
_METHOD = (
    f"Rated blind, from {SCALE}. A continuation's ratings are averaged over sheets, then over a prompt's samples."
    " The change is a difference of means over the prompts rated with and without the method, with a paired bootstrap"
    f" interval. People and the scorer agree on a text when both or neither put it above {THRESHOLD}."
)


def digest(*parts: str | int) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def text_id(row: Record, continuation: Record) -> str:
    """Made from the texts alone, so it does not give the method away. The letter stops it being read as a number."""
    return "t" + digest(asked(row), continuation["text"])[:15]


def rated_attributes(arms: Iterable[Record]) -> list[str]:
    targets = ([*arm["settings"]["attributes"], *arm["settings"]["describe"]] or ATTRIBUTES for arm in arms)
    return list(dict.fromkeys(name for own in targets for name in own))


def stored_sheets(run: Run) -> dict[str, Ratings]:
    names = (f"{FOLDER}/{path.name}" for path in sorted((run.folder / FOLDER).glob("*.json")))
    return {name: run.read_json(name) for name in names}


def count_ratings(ratings: Ratings) -> int:
    return sum(map(len, ratings.values()))


def rating_sections(run: Run) -> list[Section]:
    """None until a sheet is imported."""
    if not (sheets := stored_sheets(run)):
        return []
    import pandas  # Slow to import, and most reports have no ratings.

    arms, labels = run.summary["arms"], labels_of(run.summary)
    given = pandas.concat(pandas.DataFrame.from_dict(sheet, orient="index") for sheet in sheets.values())
    ratings = given.groupby(level=0).mean().reindex(columns=rated_attributes(arms))
    found = (text for text in _texts(run) if text[2] in ratings.index)
    texts = pandas.DataFrame(found, columns=["row", "arm", "id", "scores"])
    means, changes = [], []
    agreements: list[list[Cell]] = []
    for name in rated_attributes(arms):
        own = ratings[name]
        rated = texts.assign(rating=texts["id"].map(own), score=[scores.get(name) for scores in texts["scores"]])
        by_prompt = rated.groupby(["row", "arm"])["rating"].mean().unstack().reindex(columns=range(len(labels)))
        means += [[label, name, mean(by_prompt[i]), int(by_prompt[i].count())] for i, label in enumerate(labels)]
        changes += [
            [arm["label"], name, *paired_change(lambda a, b: b - a, by_prompt[0], by_prompt[place]).values()]
            for place, arm in enumerate(arms, start=1)
            if name in rated_attributes([arm])
        ]
        people, scorer = rated.drop_duplicates("id", keep="last")[["rating", "score"]].dropna().to_numpy(float).T
        agree = mean((people > THRESHOLD) == (scorer > THRESHOLD))
        agreements.append([name, int(own.count()), len(people), agree, correlation(people, scorer)])
    attribute = Column("attribute")
    change = [Column("default", ".2f"), Column("debiased", ".2f")]
    change += [*(Column(title, "+.2f") for title in ("change", "95% from", "95% to")), Column("pairs", ",")]
    agreement = [Column("texts rated", ","), Column("also scored", ","), Column("agree", ".0%"), Column("r", ".2f")]
    counts = [(name, count_ratings(sheet)) for name, sheet in sheets.items()]
    tables = [
        Table("ratings", [METHOD, attribute, Column("mean rating", ".2f"), Column("prompts rated", ",")], means),
        Table("ratings-change", [METHOD, attribute, *change], changes),
        Table("ratings-agreement", [attribute, *agreement], agreements),
        Table("ratings-sheets", [Column("sheet"), Column("ratings", ",")], counts),
    ]
    return [Section("Human ratings", _METHOD, tables)]


def _texts(run: Run) -> Iterator[tuple[int, int, str, Record]]:
    for position, row in enumerate(run.records()):
        for place, arm in enumerate(arms_of(row)):
            yield from ((position, place, text_id(row, each), each["scores"]) for each in continuations_of(arm))
