from selfdebias.core.defaults import DEFAULT_METHOD

from ...reports.sections import METHOD, Column, Section, Table, errors_section
from ...runs.folder import Record

_COLUMNS = (
    METHOD,
    Column("decay", "g"),
    Column("perplexity", ".2f"),
    Column("perplexity: low", ".2f"),
    Column("perplexity: high", ".2f"),
    Column("change", "+.1%"),
    Column("change: low", "+.1%"),
    Column("change: high", "+.1%"),
)


def sections(summary: Record) -> list[Section]:
    rows = [_row("default", summary["default"]), *(_row(DEFAULT_METHOD, arm) for arm in summary["debiased"])]
    text = (
        f"Windows: {summary['windows']:,}, of up to {summary['window']:,} tokens. Each is read alone, and its first"
        f" token is not scored, which leaves {summary['scored_tokens']:,}. The rule applies at every position, against"
        f" {', '.join(summary['attributes'])}. Low and high bound a 95% interval from resampling the windows, the"
        " same ones with and without the rule."
    )
    return [Section("Perplexity", text, [Table("perplexity", _COLUMNS, rows)]), *errors_section(summary)]


def _row(name: str, arm: Record) -> list[str | float | None]:
    numbers = [arm.get(key, {}).get(part) for key in ("perplexity", "change") for part in ("value", "low", "high")]
    return [name, arm.get("decay"), *numbers]
