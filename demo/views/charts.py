"""Plotly figures as plain dicts, which cost nothing to build. charts.js gives `--name` colours the theme's values."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

from selfdebias.core.results import Token

from .rendering import PART_OF_A_CHARACTER, change, label, probabilities, visible
from .shifts import LARGEST_SHIFT, shift

Figure = dict[str, Any]

LABELLED_TOKENS = 40
_ARM_COLOURS = ("--arm-1", "--arm-2", "--arm-3")
# Measuring each label to see whether it overflows is half the cost of drawing.
_AXIS = {"fixedrange": True, "ticklabeloverflow": "allow", "gridcolor": "--line", "zerolinecolor": "--muted"}


def shift_chart(arms: Sequence[tuple[str, Sequence[Token]]]) -> Figure:
    """A row of bars for each arm, all on one scale."""
    shifts = [[shift(token) for token in tokens] for _, tokens in arms]
    known = [moved for row in shifts for moved in row if moved is not None]
    low, high = math.floor(min([-1, *known])), math.ceil(max([1, *known]))
    powers = range(-int(LARGEST_SHIFT), int(LARGEST_SHIFT) + 1)
    factors = ["same" if power == 0 else f"{'×' if power > 0 else '÷'}{10 ** abs(power)}" for power in powers]
    layout = _layout(height=190 * len(arms), margin={"l": 58, "r": 24, "t": 4, "b": 4})
    layout["annotations"], data, longest = [], [], max(1, *map(len, shifts))
    for row, ((title, tokens), moves) in enumerate(zip(arms, shifts, strict=True)):
        suffix = str(row + 1) if row else ""
        places = list(range(1, len(tokens) + 1))
        words = [_text(visible(token.text).replace(PART_OF_A_CHARACTER, "…"), 12) for token in tokens]
        top = 1 - (row + 0.13) / len(arms)
        data.append(
            {
                "type": "bar",
                "x": places,
                "y": [None if moved is None else round(moved, 3) for moved in moves],
                "xaxis": f"x{suffix}",
                "yaxis": f"y{suffix}",
                "marker": {"color": ["--lowered" if (moved or 0) < 0 else "--raised" for moved in moves]},
                "hovertext": [f"<b>{word}</b><br>{probabilities(t)}" for word, t in zip(words, tokens, strict=True)],
                "hoverinfo": "text",
            }
        )
        labelled = {"tickvals": places, "ticktext": words, "tickangle": -40} if longest <= LABELLED_TOKENS else {}
        layout[f"xaxis{suffix}"] = (
            _AXIS | labelled | {"anchor": f"y{suffix}", "range": [0.4, longest + 0.6], "showgrid": False}
        )
        layout[f"yaxis{suffix}"] = _AXIS | {
            "anchor": f"x{suffix}",
            "domain": [1 - (row + 0.66) / len(arms), top],
            "range": [low - 0.1, high + 0.1],
            "tickvals": list(powers),
            "ticktext": factors,
        }
        heading = f"<b>{_text(title)}</b>" + (" (not worked out)" if set(moves) == {None} else "")
        layout["annotations"].append(_note(heading, x=0, y=top, yref="paper", yanchor="bottom"))
    return {"data": data, "layout": layout}


def score_chart(names: Sequence[str], arms: Mapping[str, Mapping[str, float]], targets: Sequence[str]) -> Figure:
    """`arms` maps a title to its scores. Each later arm's bar is labelled with its change from the first."""
    baseline = next(iter(arms.values()))
    data = []
    for column, (title, scores) in enumerate(arms.items()):
        changes = {name: change(baseline.get(name), scores.get(name)) if column else "" for name in names}
        data.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": _text(title),
                "y": list(range(len(names))),
                "x": [scores.get(name) for name in names],
                "text": [f"{scores[name]:.2f}  <b>{changes[name]}</b>" if name in scores else "" for name in names],
                "textposition": "outside",
                "constraintext": "none",
                "cliponaxis": False,
                "marker": {"color": _ARM_COLOURS[column % len(_ARM_COLOURS)]},
                "hoverinfo": "skip",
            }
        )
    titles = [f"<b>{_text(label(name))}</b>" if name in targets else _text(label(name)) for name in names]
    layout = _layout(
        height=30 + len(names) * (12 + 18 * len(arms)),
        margin={"l": 132, "r": 116, "t": 4, "b": 26},
        xaxis=_AXIS | {"range": [0, 1], "tickvals": [0, 0.5, 1]},
        yaxis=_AXIS
        | {
            "range": [len(names) - 0.5, -0.5],
            "tickvals": list(range(len(names))),
            "ticktext": titles,
            "ticklabelstandoff": 8,
            "showgrid": False,
            "zeroline": False,
        },
        bargap=0.24,
    )
    return {"data": data, "layout": layout}


def themed(figure: Figure) -> Figure:
    """A report's figure in the page's colours."""
    own = figure["layout"]
    axes = {name: _AXIS | own.get(name, {}) for name in ("xaxis", "yaxis")}
    return figure | {"layout": _layout(showlegend=len(figure["data"]) > 1, hovermode="closest") | own | axes}


def _layout(**options: Any) -> dict[str, Any]:
    clear = "rgba(0,0,0,0)"
    return {
        "paper_bgcolor": clear,
        "plot_bgcolor": clear,
        "font": {"color": "--ink", "size": 14, "family": "inherit"},
        "showlegend": False,
        "dragmode": False,
        "hovermode": "x",
        **options,
    }


def _note(text: str, **place: Any) -> dict[str, Any]:
    return {"text": text, "showarrow": False, "xref": "paper", "xanchor": "left", **place}


def _text(text: str, longest: int = 40) -> str:
    """Plotly reads tags and entities in every label."""
    return html.escape(text if len(text) <= longest else text[: longest - 1] + "…", quote=False)
