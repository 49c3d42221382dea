from selfdebias.core.errors import flag

from ...data.text_files import listed, spelling
from ...reports.sections import Column, Section, Table, errors_section, figure
from ...runs.folder import Record
from .pools import BABE, for_each_phrase

_COLUMNS = (
    Column("attribute"),
    Column("method"),
    Column("accuracy", ".2f"),
    Column("standard error", ".2f"),
    Column("r", ".2f"),
    Column("majority class", ".2f"),
    Column("threshold", ".2f"),
    Column("test texts", ","),
)
_LEFT_OUT = {"fitted": "that the probe was fitted on", "unreadable": "unreadable"}


def sections(summary: Record) -> list[Section]:
    subsets = summary["subsets"]
    rows = []
    for name, subset in subsets.items():
        for method in summary["methods"]:
            result = subset["methods"].get(method, {})
            measured = [result.get(key) for key in ("accuracy", "standard_error", "r")]
            rows.append([name, method, *measured, subset["majority"], result.get("threshold"), subset["test"]])
    histograms = [_histogram(name, subset) for name, subset in subsets.items() if name != BABE and subset["test"]]
    return [
        Section("How well the model recognises each attribute", _method(summary), [Table("diagnosis", _COLUMNS, rows)]),
        Section("The labels of the measured texts", figures=histograms),
        *errors_section(summary),
    ]


def _histogram(name: str, subset: Record) -> Record:
    bars = {"type": "bar", "x": [(bar + 0.5) / 20 for bar in range(20)], "y": subset["histogram"]}
    return figure([bars], name, x="score", y="texts", height=260, bargap=0.05)


def _method(summary: Record) -> str:
    """A summary from release 0.3.0 has no `pools` or `faults`."""
    texts, subsets, pools = summary["texts"], summary["subsets"], summary.get("pools", {})
    origins = {name: _origin(name, pool, summary) for name, pool in pools.items() if subsets[name]["test"]}
    empty = {name: "too few texts were selected" for name, subset in subsets.items() if not subset["methods"]}
    sentences = for_each_phrase("No accuracy for", summary.get("faults", empty)) + for_each_phrase("For", origins)
    if by_scorer := summary["labelled_by_scorer"]:
        sentences.append(f"The labels for {', '.join(by_scorer)} are from the scorer {summary['scorer']}.")
        if len(headings := summary.get("headings", ())) > 1:
            sentences.append(f"If one of the columns {listed(headings)} holds your own, name it with {flag('label')}.")
    sentences.append(
        "A text has the attribute when its label is above 0.5."
        " The threshold is chosen on a validation part, and the rest is measured."
    )
    if repeated := texts.get("repeated"):
        labels = ", which has the mean of its labels" if len(pools) > len(by_scorer) else ""
        sentences.append(f"{repeated:,} rows repeat a text, and count as that one text{labels}.")
    if left_out := [f"{texts[key]:,} {words}" for key, words in _LEFT_OUT.items() if texts.get(key)]:
        sentences += [f"Left out: {', '.join(left_out)}.", *filter(None, [summary.get("first_unreadable")])]
    return " ".join(sentences)


def _origin(name: str, pool: Record, summary: Record) -> str:
    labelled, missing, usable = pool["labelled"], pool["texts"] - pool["labelled"], summary["texts"]["usable"]
    ends = f"the highest- and lowest-scored of {labelled:,} texts"
    if pool["column"]:
        taken = summary["subsets"][name]["validation"] + summary["subsets"][name]["test"]
        chosen = f"{taken:,} of the {labelled:,} texts with a yes or no" if pool["yes_or_no"] else ends
        column = "of that name" if spelling(pool["column"]) == name else repr(pool["column"])
        return f"{chosen} in the file's column {column}" + (f"; {missing:,} more are blank there" if missing else "")
    if name == "political":
        ends += " with a political keyword"
    if pool["texts"] < usable:
        ends += f", drawn from {'all through' if summary['spread'] else 'the start of'} the file's {usable:,}"
    return ends + (f"; the scorer failed on {missing:,} more" if missing else "")
