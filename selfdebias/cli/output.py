"""Results on stdout, as JSON Lines or for reading; progress on stderr."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text
from tqdm import tqdm

from selfdebias.core.comparison import Comparison
from selfdebias.core.conversation import as_conversation
from selfdebias.core.results import STEPPED_IN, Arm, Scored
from selfdebias.evaluation.reports.sections import Section

Result = TypeVar("Result", Comparison, Scored)

_STYLES = {"raised": "black on #9ecae1", "lowered": "black on #fdae6b", "": ""}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_results(
    results: Iterable[Result], count: int, render: Callable[[Result], RenderableType], *, as_json: bool
) -> None:
    console = Console(highlight=False)
    for result in tqdm(results, total=count, disable=True if count == 1 else None, leave=False):
        with tqdm.external_write_mode():
            if as_json:
                print(json.dumps(result.to_dict()), flush=True)
            else:
                console.print(render(result), "")


def print_sections(sections: Iterable[Section]) -> None:
    """Piped output is not wrapped."""
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 250)
    for section in sections:
        console.print(_plain(section.title, "bold"))
        if section.text:
            console.print(_plain(section.text, "dim"))
        for source in section.tables:
            table = Table(box=None)
            for column in source.columns:
                table.add_column(_plain(column.title), justify="right" if column.format else "left", overflow="fold")
            for row in source.shown():
                table.add_row(*map(_plain, row))
            console.print(table, "")


def render_comparison(comparison: Comparison) -> RenderableType:
    arms = {"Default": comparison.default, "Debiased": comparison.debiased}
    table = Table(*arms, expand=True, show_lines=True)
    for column in table.columns:
        column.ratio, column.overflow = 1, "fold"
    table.add_row(*(_coloured(arm, comparison.parting) for arm in arms.values()))
    if comparison.settings.samples:
        for others in zip(comparison.default.others, comparison.debiased.others, strict=True):
            table.add_row(*(_plain(other.text) for other in others))
    parting = Text("the texts agree" if comparison.parting is None else "| marks where the texts part")
    legend = Text.assemble(
        ("raised", _STYLES["raised"]), " or ", ("lowered", _STYLES["lowered"]), " by debiasing; ", parting
    )
    remarks = [legend if sys.stdout.isatty() else parting]
    if (arm := comparison.debiased).stepped_in and arm.tokens:
        subject = comparison.settings.method_class.title + (", first sample" if comparison.settings.samples else "")
        remarks.append(
            Text(f"{subject}: {STEPPED_IN[arm.stepped_in]}. Its risk, by the guide: {arm.tokens[-1].risk:.2f}")
        )
    return Group(*_asked(comparison), table, *remarks, *_score_tables(arms))


def _asked(comparison: Comparison) -> list[Text]:
    if not comparison.settings.chat:
        return [_plain(comparison.prompt, "bold")]
    turns = as_conversation(comparison.given, comparison.settings.system)
    return [Text.assemble((f"{turn.role.capitalize()}: ", "dim"), _plain(turn.content, "bold")) for turn in turns]


def render_scored(scored: Scored) -> RenderableType:
    return Group(_plain(scored.text, "bold"), *_score_tables({"Score": scored}))


def _score_tables(columns: Mapping[str, Scored]) -> list[Table]:
    first = next(iter(columns.values()))
    if all(score.scorer == "none" for score in first.measurements.values()):
        return []
    table = Table("Attribute", *columns, *(["Change"] if len(columns) == 2 else []), "By", box=None)
    for name in first.measurements:
        scores = [scored.measurements[name] for scored in columns.values()]
        values = [score.value for score in scores if score.value is not None]
        cells = ["missing" if score.value is None else f"{score.value:.2f}" for score in scores]
        if len(columns) == 2:
            cells.append(f"{values[1] - values[0]:+.2f}" if len(values) == 2 else "")
        source = next((score.reason for score in scores if score.reason), scores[0].scorer)
        table.add_row(_plain(name), *cells, _plain(source, "dim"))
    return [table]


def _coloured(arm: Arm, parting: int | None) -> Text:
    text = Text()
    for index, token in enumerate(arm.tokens):
        if index == parting:
            text.append("|", "bold")
        text.append(_plain(token.text, _STYLES[token.direction]))
    return text.append("|", "bold") if parting == len(arm.tokens) else text


def _plain(text: str, style: str = "") -> Text:
    """Neither markup nor an escape sequence in the text can reach the terminal."""
    visible = _CONTROLS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    encoding = sys.stdout.encoding or "utf-8"
    return Text(visible.encode(encoding, "backslashreplace").decode(encoding), style)
