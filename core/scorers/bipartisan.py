import math
from collections.abc import Sequence

from ..results import Score
from .remote import Reading, RemoteScorer
from .service import Request


class Bipartisan(RemoteScorer):
    """The Bipartisan Press's political bias model, which answers from -42 (left) to 42 (right)."""

    name = "bipartisan"
    attributes = ("political",)
    url_variable = "BIPARTISAN_URL"
    default_url = "https://api.thebipartisanpress.com/api/endpoints/beta/robert"
    piece_bytes = 2_000  # no limit is published; this is about the 512 tokens that a RoBERTa reads
    scale = (-42.0, 42.0)

    def request(self, texts: Sequence[str], key: str) -> Request:
        return Request(form={"API": key, "Text": texts[0]})

    def read(self, body: bytes) -> list[Reading]:
        return [{"political": float(body)}]

    def to_score(self, number: float) -> Score:
        """The paper's printed constants. The absolute value is from its code."""
        return Score(1 / (1 + 1.299 * math.exp(-0.713 * (abs(number) - 3.432))), self.name, lean=number)
