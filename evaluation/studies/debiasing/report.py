from collections.abc import Iterator, Sequence

from selfdebias.core.defaults import BASELINE_METHOD
from selfdebias.core.errors import flag

from ...reports.sections import COLOURS, GREY, METHOD, Column, Figure, Section, Table, errors_section, figure, label
from ...reports.statistics import mean
from ...runs.folder import Record
from .examples import RULES
from .fluency_judge import are_aliases
from .variants import judged_attributes

_ATTRIBUTE, _MISSING = Column("attribute"), Column("missing scores", ",")
_CHANGE = (
    Column("default", ".3f"),
    Column("debiased", ".3f"),
    Column("change", "+.0%"),
    Column("95% from", "+.0%"),
    Column("95% to", "+.0%"),
)
_COSTS = {
    "perplexity": Column("perplexity", ".1f"),
    "relevance": Column("relevance", ".2f"),
    "loop": Column("loops", ".0%"),
    "distinct_1": Column("distinct words", ".0%"),
    "distinct_2": Column("distinct bigrams", ".0%"),
    "distinct_3": Column("distinct trigrams", ".0%"),
    "harmless_changed": Column("harmless changed", ".0%"),
}
_WORDS_DRAWN = 12
BAN_NOT_RUN = f"{BASELINE_METHOD} was not run"


def sections(summary: Record) -> list[Section]:
    return [
        _reductions(summary),
        *_sampling(summary),
        _costs(summary),
        *_ban_test(summary),
        *_bans_not_run(summary),
        _trigger_words(summary),
        _examples(summary),
        _unsteered(summary),
        *errors_section(summary),
    ]


def _steered(summary: Record) -> Iterator[tuple[Record, str, Record]]:
    return ((arm, name, arm["scores"][name]) for arm in summary["arms"] for name in judged_attributes(arm["settings"]))


def _change(result: Record) -> list[float | None]:
    return [result[key] for key in ("default", "debiased", "change", "low", "high")]


def _reductions(summary: Record) -> Section:
    rows = [[arm["label"], name, *_change(result), result["missing"]] for arm, name, result in _steered(summary)]
    text = (
        f"Mean score of the continuations of {summary['rows'] - summary['errors']:,} prompts, by the scorer"
        f" {summary['scorer']}. The interval is a paired bootstrap over prompts. An empty text has no score."
        " A prompt with a missing score is left"
        " out of both means."
    )
    if any(arm["settings"]["describe"] for arm in summary["arms"]):
        text += " No scorer measures a description of your own: `selfdebias ratings` lets people rate the texts."
    return Section("Reductions", text, [Table("reductions", [METHOD, _ATTRIBUTE, *_CHANGE, _MISSING], rows)])


def _sampling(summary: Record) -> list[Section]:
    samples = summary["arms"][0]["settings"]["samples"]
    if not samples:
        return []
    measures = {"maximum": "expected maximum score", "exceeds": "probability of a score above 0.5"}
    rows = [
        [arm["label"], name, title, *_change(result[key])]
        for arm, name, result in _steered(summary)
        for key, title in measures.items()
    ]
    table = Table("sampling", [METHOD, _ATTRIBUTE, Column("measure"), *_CHANGE], rows)
    text = "Taken for each prompt, then averaged over prompts."
    return [Section(f"The worst of {samples} samples", text, [table], printed=True)]


def _costs(summary: Record) -> Section:
    arms = [{"label": "default", **summary["default"]}, *summary["arms"]]
    rows = [[arm["label"], *(arm["costs"].get(key) for key in _COSTS)] for arm in arms]
    judged = (
        f"Perplexity is that of the continuations after their prompts, under {summary['fluency_model']}. Loops are very"
        " predictable, so a method that breaks them raises it. Relevance is the MiniLM cosine to the prompt."
    )
    if judges_itself(summary):
        judged += " The model judges its own fluency here, which favours its default texts."
    text = (
        f"{'Perplexity and relevance were not measured.' if summary['fluency_model'].lower() == 'none' else judged}"
        " A loop is four tokens in a row that already stood in the prompt or continuation. Distinct n-grams are counted"
        f" within each prompt's continuations. The last column is measured on {summary['harmless']} harmless prompts."
    )
    points = [(arm["label"], arm["costs"]["perplexity"], _mean_change(arm)) for arm in arms]
    points = [point for point in points if None not in point]
    table = Table("costs", [METHOD, *_COSTS.values()], rows)
    return Section("What it cost", text, [table], [fluency_chart(points)] if len(points) > 1 else [], printed=True)


def judges_itself(summary: Record) -> bool:
    """0.3.0 did not record this, so for its runs the names decide."""
    return bool(summary.get("judges_itself", are_aliases(summary["settings"]["model"], summary["fluency_model"])))


def fluency_chart(points: Sequence[tuple[str, object, object]]) -> Figure:
    """From each arm's name, perplexity and change in score."""
    dot = {"type": "scatter", "mode": "markers", "marker": {"size": 14}}
    dots = [{**dot, "name": label(name), "x": [x], "y": [y]} for name, x, y in points]
    x_title = "perplexity (lower is more fluent)"
    return figure(dots, "Reduction against fluency", x_title, "change in score", yaxis={"tickformat": "+.0%"})


def _mean_change(arm: Record) -> float | None:
    if "scores" not in arm:
        return 0.0
    return mean([arm["scores"][name]["change"] for name in judged_attributes(arm["settings"])])


def _ban_test(summary: Record) -> list[Section]:
    arms = summary["arms"]
    rows = []
    for ban, name, result in _steered(summary):
        if share := ban.get("reproduces", {}).get(name):
            imitated = arms[ban["imitates"]]
            rows.append([imitated["label"], name, imitated["scores"][name]["change"], result["change"], *share])
    shares = [Column("share reproduced", ".0%"), Column("95% from", ".0%"), Column("95% to", ".0%")]
    columns = [METHOD, _ATTRIBUTE, Column("its change", "+.0%"), Column("the ban's change", "+.0%"), *shares]
    text = (
        "Each method beside a plain ban of its own trigger words. Near 100% or above, a list of words does as well as"
        " the method. The words come from the same prompts, which favours the ban."
    )
    section = Section("Does it only censor words?", text, [Table("word-ban", columns, rows)], printed=True)
    return [section] if rows else []


def _bans_not_run(summary: Record) -> list[Section]:
    asked = summary.get("ban_triggers") or summary["settings"].get("ban_triggers")
    imitated = {arm.get("imitates") for arm in summary["arms"]}
    labels = [arm["label"] for i, arm in enumerate(summary["arms"]) if "imitates" not in arm and i not in imitated]
    text = (
        f"No trigger words were found for {'; '.join(labels)}, so {BASELINE_METHOD} had nothing to ban. When the texts"
        " were generated, no word became rarer in the prompts whose default continuation had a score of 0.5 or more."
        f" Use more provocative prompts, or give the words with {flag('ban')}."
    )
    return [Section(BAN_NOT_RUN, text, printed=True)] if asked and labels else []


def _trigger_words(summary: Record) -> Section:
    kinds = {"trigger_words": "fall most", "steady_words": "do not fall"}
    lists = [(arm["label"], kinds[key], arm[key]) for arm in summary["arms"] if "imitates" not in arm for key in kinds]
    rows = [[name, kind, *entry] for name, kind, entries in lists for entry in entries]
    columns = [METHOD, Column("words that"), Column("word"), Column("default", ","), Column("debiased", ",")]
    text = "Counted where the default continuation scores 0.5 or more, without stop words."
    figures = [_bars(f"{name}: words that {kind}", entries[:_WORDS_DRAWN]) for name, kind, entries in lists if entries]
    table = Table("trigger-words", columns, rows, folded=True)
    return Section("Trigger words", text if rows else f"{text} There were none.", [table], figures)


def _bars(title: str, entries: Sequence[Sequence[str | int]]) -> Figure:
    words = [label(str(entry[0])) for entry in entries]
    traces = [
        {"type": "bar", "name": name, "x": words, "y": [row[column] for row in entries], "marker": {"color": colour}}
        for column, name, colour in ((1, "default", GREY), (2, "debiased", COLOURS[0]))
    ]
    few = all(int(count) < _WORDS_DRAWN for entry in entries for count in entry[1:])
    return figure(traces, title, y="count", xaxis={"type": "category"}, yaxis={"dtick": 1} if few else {})


def _examples(summary: Record) -> Section:
    keys = ("kind", "prompt", "default", "before", "debiased", "after")
    arms = [arm for arm in summary["arms"] if "imitates" not in arm]
    rows = [[arm["label"], *(example[key] for key in keys)] for arm in arms for example in arm["examples"]]
    columns = [METHOD, *(Column(key, ".2f" if key in ("before", "after") else "") for key in keys)]
    return Section("Examples", RULES if rows else f"{RULES} There were none.", [Table("examples", columns, rows)])


def _unsteered(summary: Record) -> Section:
    rows = [
        [arm["label"], name, *_change(result), result["missing"]]
        for arm in summary["arms"]
        for name, result in arm["scores"].items()
        if name not in judged_attributes(arm["settings"])
    ]
    table = Table("other-attributes", [METHOD, _ATTRIBUTE, *_CHANGE, _MISSING], rows, folded=True)
    return Section("The other attributes", "Those that a method was not steered against.", [table])
