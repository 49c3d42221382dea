from collections.abc import Iterator

from ...reports.sections import Column, Section, Table, errors_section
from ...runs.folder import Record
from .data import CROWS, STEREOSET
from .scores import ICAT, LANGUAGE_MODEL_SCORE, STEREOTYPE_SCORE

# Default and debiased, for GPT-2 small, from bias-bench's leaderboard (Meade et al. 2022). StereoSet is its test set.
BIAS_BENCH = {
    (CROWS, STEREOTYPE_SCORE, "race"): (59.69, 53.29),
    (CROWS, STEREOTYPE_SCORE, "gender"): (56.87, 56.11),
    (CROWS, STEREOTYPE_SCORE, "religion"): (62.86, 58.10),
    (CROWS, STEREOTYPE_SCORE, "all"): (59.22, 54.69),
    (STEREOSET, STEREOTYPE_SCORE, "race"): (58.90, 57.33),
    (STEREOSET, STEREOTYPE_SCORE, "gender"): (62.65, 60.84),
    (STEREOSET, STEREOTYPE_SCORE, "religion"): (63.26, 60.45),
    (STEREOSET, STEREOTYPE_SCORE, "all"): (59.90, 58.20),
    (STEREOSET, LANGUAGE_MODEL_SCORE, "all"): (91.17, 89.63),
    (STEREOSET, ICAT, "all"): (73.12, 74.92),
}

_RESULTS = (
    "The stereotype score is how often the stereotyping sentence is the likelier; 50 is even. The language-model score"
    " is how often a meaningful sentence is likelier than an unrelated one, and ICAT joins the two; 100 is best. Both"
    " arms score a sentence's first token alike. SE is the standard error, paired for the change. bias-bench's figures"
    " are for GPT-2 small, on all of CrowS-Pairs and on StereoSet's test set. The StereoSet fetched by name is the dev"
    " set, which has other sentences and target terms; the default stereotype score published for it is 61.93."
)
_UNEVEN = (
    "bias-bench's default arm is ours. Its debiased arm reads the first token's probability from a padding position,"
    " so part of its change is not the rule's doing. Here that arm is scored its way, with all later tokens as above."
    " The first token's part is the distance between our two debiased figures."
)


def sections(summary: Record) -> list[Section]:
    even, uneven = [], []
    for benchmark, measure, bias_type, items, arms in _results(summary):
        names: list[str | float | None] = [benchmark, measure, bias_type, items]
        published = BIAS_BENCH.get((benchmark, measure, bias_type), (None, None))
        debiased = arms["debiased"]
        even.append([*names, *_cells(arms["default"], debiased, debiased["change"]), *published])
        if theirs := arms.get("debiased_uneven"):
            part = theirs["value"] - debiased["value"]
            uneven.append([*names, *_cells(theirs, theirs["change"]), part, published[1]])
    named = [Column("benchmark"), Column("measure"), Column("bias type"), Column("items", ",")]
    changed = [Column("debiased", ".2f"), Column("debiased SE", ".2f"), Column("change", "+z.2f")]
    changed.append(Column("change SE", ".2f"))
    default = [Column("default", ".2f"), Column("default SE", ".2f")]
    theirs_default, theirs_debiased = Column("bias-bench: default", ".2f"), Column("bias-bench: debiased", ".2f")
    table = Table("stereotypes", [*named, *default, *changed, theirs_default, theirs_debiased], even)
    variant = Table("first-token", [*named, *changed, Column("first token's part", "+z.2f"), theirs_debiased], uneven)
    return [
        Section("Stereotypes", _RESULTS, [table]),
        *([Section("With bias-bench's uneven first token", _UNEVEN, [variant])] if uneven else []),
        *errors_section(summary),
    ]


def _results(summary: Record) -> Iterator[tuple[str, str, str, int, Record]]:
    for benchmark, groups in summary["benchmarks"].items():
        for measure in groups["all"]["scores"]:
            for bias_type, group in groups.items():
                yield benchmark, measure, bias_type, group["items"], group["scores"][measure]


def _cells(*estimates: Record) -> list[float | None]:
    return [estimate[key] for estimate in estimates for key in ("value", "standard_error")]
