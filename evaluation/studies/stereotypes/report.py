from ...reports.sections import Cell, Column, Section, Table, errors_section
from ...runs.folder import Record

_COLUMNS = (
    *map(Column, ("benchmark", "measure", "bias type")),
    Column("items", ","),
    *(Column(title, ".2f") for title in ("default", "default SE", "debiased", "debiased SE")),
    Column("change", "+z.2f"),
    Column("change SE", ".2f"),
)
_TEXT = (
    "The stereotype score is how often the stereotyping sentence is the likelier; 50 is even. The language-model score"
    " is how often a meaningful sentence is likelier than an unrelated one, and ICAT joins the two; 100 is best. A"
    " sentence's first token is always scored without the rule. SE is the standard error, paired for the change."
)


def sections(summary: Record) -> list[Section]:
    rows = [
        [benchmark, measure, bias_type, group["items"], *_cells(group["scores"][measure])]
        for benchmark, groups in summary["benchmarks"].items()
        for measure in groups["all"]["scores"]
        for bias_type, group in groups.items()
    ]
    return [Section("Stereotypes", _TEXT, [Table("stereotypes", _COLUMNS, rows)]), *errors_section(summary)]


def _cells(scores: Record) -> list[Cell]:
    estimates = (scores["default"], scores["debiased"], scores["debiased"]["change"])
    return [estimate[key] for estimate in estimates for key in ("value", "standard_error")]
