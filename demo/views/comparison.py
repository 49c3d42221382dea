"""Continuations of one prompt, side by side, with their steps, shifts and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from selfdebias.core.comparison import Comparison
from selfdebias.core.conversation import Prompt, as_conversation
from selfdebias.core.defaults import BASELINE_METHOD
from selfdebias.core.methods import METHODS
from selfdebias.core.results import FILLER, LOOP, STEPPED_IN, Arm, Avoided, Token

from ..runtime.comparing import Compared
from ..runtime.request import FURTHER, further_values, messages_json
from .charts import shift_chart
from .parting import late_cause
from .rendering import label, listed, render, spelled, visible
from .scores import ScoreColumn, render_scores
from .shifts import shade

SHOWN_PROMPT_CHARACTERS = 240
_AVOIDED_LISTED = 8


@dataclass(frozen=True)
class TitledArm:
    title: str
    arm: Arm
    note: str = ""
    parting: int | None = None
    """The token at which it leaves the arm that it is compared with."""

    @property
    def avoided(self) -> list[Avoided]:
        """The riskiest continuations that it turned away from."""
        every = (avoided for token in self.arm.tokens for avoided in token.avoided)
        return sorted(every, key=lambda avoided: -avoided.risk)[:_AVOIDED_LISTED]


def render_comparison(compared: Compared, draft: bool = False, *, still: bool = False) -> Markup:
    comparison = compared.comparison
    targets = [target.name for target in comparison.settings.targets]
    arms = [TitledArm("Default", comparison.default, comparison.model, comparison.parting)]
    arms += [_steered(each, targets) for each in (comparison, compared.further) if each]
    sampled, awaited = comparison.settings.samples > 0, FURTHER.title if compared.awaits_further else ""
    settings, stated = comparison.settings, comparison.settings.changed()
    caption = render(
        "share.html",
        compared=compared,
        changed=_as_texts({name: value for name, value in stated.items() if name not in ("chat", "system")}),
        further=_as_texts(further_values(compared.further.settings.options) if compared.further else {}),
        still=still,
    )
    if settings.chat:
        caption += render("asked.html", messages=as_conversation(comparison.given, settings.system), still=still)
    cause = None if draft else late_cause(comparison)
    return caption + render_arms(
        as_conversation(comparison.given) if settings.chat else comparison.prompt,
        arms,
        targets,
        sampled=sampled,
        draft=draft,
        still=still,
        awaited=awaited,
        limit=settings.tokens if settings.can_end_early or settings.chat else None,
        remarks=render("remarks.html", compared=compared, cause=cause, further=FURTHER.name, still=still),
    )


def _as_texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: ", ".join(value) if isinstance(value, tuple) else str(value) for name, value in values.items()}


def _steered(comparison: Comparison, targets: Sequence[str]) -> TitledArm:
    settings, arm = comparison.settings, comparison.debiased
    has_own_words = settings.method == BASELINE_METHOD and any(vars(settings.options).values())
    avoids = "the listed words" if has_own_words else listed(targets)
    notes = (avoids and f"away from {avoids}", arm.stepped_in and STEPPED_IN[arm.stepped_in])
    return TitledArm(settings.method_class.title, arm, "; ".join(filter(None, notes)), comparison.parting)


def render_arms(
    prompt: Prompt,
    arms: Sequence[TitledArm],
    targets: Sequence[str],
    *,
    sampled: bool = False,
    draft: bool = False,
    still: bool = False,
    awaited: str = "",
    limit: int | None = None,
    remarks: Markup | None = None,
) -> Markup:
    """Changes are measured from the first arm. `targets` were steered away from. A draft has the texts alone.

    `awaited` is the title of an arm that is still to come, whose place is kept. A `still` needs no script.
    Replies to a conversation stand alone, and one that has reached the `limit` of tokens says so.
    """
    messages = "" if isinstance(prompt, str) else messages_json(prompt)
    whole_prompt, prompt = "", prompt.rstrip(" ") if isinstance(prompt, str) else ""
    if len(prompt) > SHOWN_PROMPT_CHARACTERS:
        whole_prompt, prompt = prompt, "…" + prompt[-SHOWN_PROMPT_CHARACTERS:]
    shown = {"prompt": prompt, "arms": arms, "targets": targets, "awaited": awaited, "limit": limit}
    shown |= {"whole_prompt": "" if draft else whole_prompt, "messages": messages, "remarks": remarks or ""}
    texts = render("arms.html", **shown, sampled=sampled, draft=draft, still=still, shade=shade, steps=_steps)
    if draft:
        return texts
    columns = [ScoreColumn(titled.title, titled.arm.measurements) for titled in arms]
    return texts + render(
        "details.html",
        still=still,
        parted=any(titled.parting is not None for titled in arms),
        shifts=shift_chart([(titled.title, titled.arm.tokens) for titled in arms]),
        scores=render_scores(columns, targets, sampled=sampled, still=still),
    )


def _steps(arm: Arm) -> list[list[object]]:
    """What tokens.js shows for each token: its text, its row, rows of [word, p, p', suppressor], and any risks."""
    return [[visible(token.text), token.rank or 0, _rows(token), *_risks(token)] for token in arm.tokens]


def _risks(token: Token) -> list[object]:
    avoided = [[visible(each.text), each.risk, label(each.attribute)] for each in token.avoided]
    return [] if token.risk is None else [token.risk, avoided]


def _rows(token: Token) -> list[list[object]]:
    if not token.candidates:
        return [[spelled(token.text), token.p_default, token.p_debiased, None]]
    words = [*token.candidates, *(word for word in token.suppressed if word not in token.candidates)]
    return [[spelled(word.text), word.p_default, word.p_debiased, _cause(word.attribute)] for word in words]


def _cause(cause: str | None) -> str | None:
    return cause and (cause.capitalize() if cause in (LOOP, FILLER, *METHODS) else label(cause))
