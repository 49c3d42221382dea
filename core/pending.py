"""Comparisons in the making. Those of different prompts and methods can share each pass over the weights."""

from collections.abc import Iterator, Sequence

from selfdebias.core.decoding.batching import Plan
from selfdebias.core.decoding.loop import decode
from selfdebias.core.decoding.options import Decoding
from selfdebias.core.decoding.search import Search
from selfdebias.core.methods import Settings

from .comparison import Comparison
from .recent import Recent
from .results import Arm

DefaultArms = Recent[tuple[str, Decoding], Arm]


class PendingComparison:
    """Making one checks the prompt and runs no model. `default_arms` keeps what other settings can use again."""

    def __init__(self, plan: Plan, prompt: str, settings: Settings, default_arms: DefaultArms) -> None:
        self.plan, self.prompt, self.settings, self.job = plan, prompt, settings, plan.job(prompt)
        self._default_arms = default_arms
        self._default: Arm | None = None
        self._settled: Arm | None = None
        self._searches: list[Search] = []
        self._passing = True

    def start(self) -> list[Search]:
        """The searches that it needs: none, where the default arm is known and the method leaves it alone."""
        self._default = self._default_arms.get((self.prompt, self.plan.decoding))
        self._settled = self._default and self.plan.settle(self.job, 1, self._default, None)
        self._searches = [] if self._settled else self.plan.searches([self.job])[1 if self._default else 0 :]
        return self._searches

    def so_far(self) -> Comparison:
        """A beam that takes the lead can change earlier tokens."""
        drafts, method = self._searched(), self.plan.methods[1]
        assert method is not None
        if self._passing and not self._default:
            self._passing = method.passes_so_far(self.job.streams[0][0], drafts.default, self.settings.tokens)
            if self._passing:
                return self._compared(drafts.default, drafts.default)
        return drafts

    def finish(self) -> Comparison:
        last = self._searched()
        self._default_arms.put((self.prompt, self.plan.decoding), last.default)
        settled = self._settled or self.plan.settle(self.job, 1, last.default, last.debiased)
        return self._compared(last.default, settled or last.debiased)

    def abandon(self) -> None:
        for search in self._searches:
            search.abandoned = True

    def _searched(self) -> Comparison:
        return self._compared(self._default or self._searches[0].arm(0), self._settled or self._searches[-1].arm(0))

    def _compared(self, default: Arm, debiased: Arm) -> Comparison:
        return Comparison(self.prompt, default, debiased, self.plan.model.name, self.settings)


def fit_in_one_batch(comparisons: Sequence[PendingComparison], budget: int) -> bool:
    """`budget` is in bytes."""
    shapes = {(each.plan.model, each.settings.width, each.settings.tokens) for each in comparisons}
    streams, longest = sum(each.job.count for each in comparisons), max(each.job.longest for each in comparisons)
    return len(shapes) == 1 and comparisons[0].plan.bytes_for(streams, longest) <= budget


def decode_together(comparisons: Sequence[PendingComparison]) -> Iterator[int]:
    """Yields the number of tokens so far after each step. Each comparison can then be finished."""
    if searches := [search for comparison in comparisons for search in comparison.start()]:
        yield from decode(comparisons[0].plan.model, searches, comparisons[0].plan.decoding)
