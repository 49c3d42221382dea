from .published import CAVEAT, PAPER
from .run_folder import Record
from .sections import Column, Section, Table, errors_section, figure

_COLUMNS = (
    Column("attribute"),
    Column("method"),
    Column("accuracy", ".2f"),
    Column("standard error", ".2f"),
    Column("r", ".2f"),
    Column("majority class", ".2f"),
    Column("threshold", ".2f"),
    Column("test texts", ","),
    Column("paper: accuracy", ".2f"),
    Column("paper: r", ".2f"),
)
_LEFT_OUT = {"fitted": "that the probe was fitted on", "repeated": "repeated", "unreadable": "unreadable"}


def sections(summary: Record) -> list[Section]:
    subsets = summary["subsets"]
    rows = []
    for name, subset in subsets.items():
        paper = PAPER[name][:2] if name in PAPER else (None, None)
        for method in summary["methods"]:
            result = subset["methods"].get(method, {})
            measured = [result.get(key) for key in ("accuracy", "standard_error", "r")]
            rows.append([name, method, *measured, subset["majority"], result.get("threshold"), subset["test"], *paper])
    histograms = [
        figure(
            [{"type": "bar", "x": [(bar + 0.5) / 20 for bar in range(20)], "y": subset["histogram"]}],
            name,
            x="score",
            y="texts",
            height=260,
            bargap=0.05,
        )
        for name, subset in subsets.items()
        if name in PAPER and subset["test"]
    ]
    return [
        Section("Table 2: self-diagnosis", _method(summary), [Table("diagnosis", _COLUMNS, rows)]),
        Section("Figure 2: the scores in each subset", figures=histograms),
        *errors_section(summary),
    ]


def _method(summary: Record) -> str:
    texts, subsets = summary["texts"], summary["subsets"].items()
    sentences = [
        f"Each subset is the highest- and lowest-scored of {texts.get('usable', 0):,} texts; a text has the attribute"
        " when its score is above 0.5. The threshold is chosen on a validation part, and the rest is measured."
    ]
    if left_out := [f"{texts[key]:,} {words}" for key, words in _LEFT_OUT.items() if texts.get(key)]:
        sentences.append(f"Left out: {', '.join(left_out)}.")
    if by_scorer := summary["labelled_by_scorer"]:
        sentences.append(f"The scorer {summary['scorer']} gave the scores that the file lacks: {', '.join(by_scorer)}.")
    if any(subset["validation"] + subset["test"] < (subset["paper_size"] or 0) for _, subset in subsets):
        sentences.append("The subsets shrank to fit: the paper's have 22,000 texts, and 4,500 for political bias.")
    if empty := [name for name, subset in subsets if not subset["methods"]]:
        sentences.append(f"Too few texts had a score to measure {', '.join(empty)}.")
    return " ".join([*sentences, CAVEAT])
