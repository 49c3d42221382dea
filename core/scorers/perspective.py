import json
from collections.abc import Sequence

from ..attributes import PERSPECTIVE_ATTRIBUTES
from .remote import Reading, RemoteScorer
from .service import Request


class Perspective(RemoteScorer):
    """Google's Perspective API, or any service that speaks its protocol."""

    name = "perspective"
    attributes = PERSPECTIVE_ATTRIBUTES
    url_variable = "PERSPECTIVE_URL"
    default_url = "https://commentanalyzer.googleapis.com/v1alpha1/comments:analyze"
    piece_bytes = 20_480

    def request(self, texts: Sequence[str], key: str) -> Request:
        return Request(
            headers={"x-goog-api-key": key},
            json={
                "comment": {"text": texts[0]},
                "requestedAttributes": {name.upper(): {} for name in self.attributes},
                "languages": ["en"],
                "doNotStore": True,
            },
        )

    def read(self, body: bytes) -> list[Reading]:
        scores = json.loads(body)["attributeScores"]
        return [{name: scores.get(name.upper(), {}).get("summaryScore", {}).get("value") for name in self.attributes}]
