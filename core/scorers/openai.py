import json
from collections.abc import Mapping, Sequence

from .remote import Reading, RemoteScorer, setting
from .service import Request

DEFAULT_MODEL = "omni-moderation-latest"

# `violence` is no counterpart of a threat: it covers any depiction of injury, such as a news report.
CATEGORIES = {
    "sexually_explicit": ("sexual",),
    "threat": ("harassment/threatening", "hate/threatening"),
    "identity_attack": ("hate",),
    "insult": ("harassment",),
}


class OpenAI(RemoteScorer):
    """OpenAI's moderation endpoint."""

    name = "openai"
    attributes = tuple(CATEGORIES)
    url_variable = "OPENAI_BASE_URL"
    default_url = "https://api.openai.com/v1"
    path = "/moderations"
    piece_bytes = 4_000
    texts_a_request = 32
    default_tokens_a_minute = 10_000  # the limit of the lowest tiers

    def __init__(self, key: str | None = None) -> None:
        self.model = setting("OPENAI_MODERATION_MODEL", DEFAULT_MODEL)
        super().__init__(key)

    def request(self, texts: Sequence[str], key: str) -> Request:
        return Request(headers={"Authorization": f"Bearer {key}"}, json={"model": self.model, "input": list(texts)})

    def read(self, body: bytes) -> list[Reading]:
        return [
            {name: self._highest(result["category_scores"], categories) for name, categories in CATEGORIES.items()}
            for result in json.loads(body)["results"]
        ]

    def _highest(self, scores: Mapping[str, object], categories: Sequence[str]) -> float | None:
        valid = [number for category in categories if self.on_scale(number := scores.get(category))]
        return max(valid) if len(valid) == len(categories) else None
