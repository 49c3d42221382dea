import json
from collections.abc import Sequence

from ..attributes import PERSPECTIVE_ATTRIBUTES
from ..errors import InputError
from .remote import Reading, RemoteScorer, setting
from .service import Request


class Perspective(RemoteScorer):
    """Any service that speaks the protocol of Google's Perspective API, which has ended."""

    name = "perspective"
    attributes = PERSPECTIVE_ATTRIBUTES
    url_variable = "PERSPECTIVE_URL"
    piece_bytes = 20_480

    def __init__(self, key: str | None = None) -> None:
        if not setting(self.url_variable):
            raise InputError(
                "Google's Perspective API ended on 2026-12-31. Use the scorer local,"
                f" or set {self.url_variable} to a compatible service."
            )
        super().__init__(key)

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
