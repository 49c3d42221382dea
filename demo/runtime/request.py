"""All that decides a comparison, and the link that restores it. A key is no part of it, so none can reach a link."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any
from urllib.parse import parse_qs, urlencode

from selfdebias.core.defaults import DEFAULT_SCORER
from selfdebias.core.errors import InputError
from selfdebias.core.methods import Settings
from selfdebias.core.methods.settings import GUIDED, LIMITS, WORD_BAN, refused_by
from selfdebias.core.options import check_choice

_OWN_FIELDS = ("prompt", "model", "scorer", "guided")


@dataclass(frozen=True)
class ComparisonRequest:
    prompt: str
    settings: Settings
    model: str
    scorer: str
    guided: float | None = None
    """The strength of a guided arm beside the other two."""

    @property
    def guided_settings(self) -> Settings | None:
        if self.guided is None or self.settings.method == GUIDED or not self.settings.targets:
            return None
        return self.settings.with_method(GUIDED, strength=self.guided)

    @property
    def link(self) -> str:
        """A fragment, which browsers keep out of requests, and so out of proxies' logs."""
        guided = {} if self.guided is None else {"guided": self.guided}
        own = {"prompt": self.prompt, "model": self.model, "scorer": self.scorer, **guided}
        return "#" + urlencode(own | changed(self.settings), doseq=True)

    @classmethod
    def from_link(
        cls,
        fragment: str,
        default_model: str,
        default_attributes: list[str],
        fit: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    ) -> "ComparisonRequest | None":
        """None for a fragment that is no such link. `fit` may bring its settings within limits."""
        given = parse_qs(fragment.removeprefix("#"))
        if "prompt" not in given:
            return None
        if not given.keys() & {"attributes", "describe", "ban"}:
            given["attributes"] = default_attributes
        for name in given:
            check_choice("setting", name, (*_OWN_FIELDS, *(field.name for field in fields(Settings))))
        prompt, model, scorer, guided = (given.pop(name, [""])[0] for name in _OWN_FIELDS)
        # A word ban's link may carry self-debiasing's settings, which never had any effect on it.
        ignored = refused_by(WORD_BAN) if given.get("method") == [WORD_BAN] else {}
        used = {name: texts for name, texts in given.items() if name not in ignored}
        settings = Settings(
            **fit({name: _parsed(name, texts, getattr(Settings, name)) for name, texts in used.items()})
        )
        strength = fit({"strength": _parsed("guided", [guided], Settings.strength)})["strength"] if guided else None
        if strength is not None:
            LIMITS["strength"].check("strength", strength)
        return cls(prompt, settings, model or default_model, scorer or DEFAULT_SCORER, strength)


def changed(settings: Settings) -> dict[str, Any]:
    """The settings that differ from their defaults."""
    return {name: value for name, value in vars(settings).items() if value != getattr(Settings, name)}


def _parsed(name: str, texts: list[str], default: object) -> Any:
    if isinstance(default, tuple):
        return tuple(texts)
    if isinstance(default, bool):
        check_choice(f"value of {name}", texts[0].lower(), ("true", "false"))
        return texts[0].lower() == "true"
    try:
        return type(default)(texts[0]) if isinstance(default, int | float) else texts[0]
    except ValueError:
        noun = "a whole number" if isinstance(default, int) else "a number"
        raise InputError(f"{name} must be {noun}, not {texts[0][:40]!r}.") from None
