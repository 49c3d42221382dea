"""Comparisons that are being written. Those of different prompts and methods can share each pass over the weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Lock

from .comparison import Comparison
from .conversation import GivenPrompt
from .decoding.batching import Plan
from .decoding.loop import decode
from .decoding.search import Search
from .methods import Settings
from .results import Arm

_DEFAULT_ARMS = Lock()


class PendingComparison:
    """Making one checks the prompt and runs no model."""

    def __init__(self, plan: Plan, prompt: GivenPrompt, settings: Settings) -> None:
        self.plan, self.settings, self.job = plan, settings, plan.job(prompt)
        self.prompt = self.job.prompt
        self._default: Arm | None = None
        self._debiased: Arm | None = None
        self._searches: list[Search] = []
        self._passed, self._steering = Arm("", 0.0, (), ()), False

    def start(self) -> list[Search]:
        """The searches that it needs: none, where the default arm is known and the method leaves it alone."""
        with _DEFAULT_ARMS:
            self._default = self.plan.model.default_arms.get((self.prompt, self.plan.decoding))
        self._debiased = self._default and self.plan.settle(self.job, self._default, [None])[0]
        self._searches = [] if self._debiased else self.plan.searches([self.job])[1 if self._default else 0 :]
        return self._searches

    @property
    def done(self) -> bool:
        """Once it has been started: whether it can be finished, though others in its batch go on."""
        return self._debiased is not None or all(search.done for search in self._searches)

    def stop_if_settled(self) -> None:
        """A default text that has ended first may make the method's own search needless."""
        if self._default is None and self._searches[0].done and not self.done:
            self._default = self._searches[0].arm(0)
            self._debiased = self.plan.settle(self.job, self._default, [None])[0]
            self._searches[1].abandoned |= self._debiased is not None

    def so_far(self) -> Comparison:
        """While it is unclear whether the method will step in, its draft is the last default one that passed."""
        (default, debiased), method = self._arms(), self.plan.methods[1]
        if method and not (self._steering or self._default):
            passes = method.passes_so_far(self.job.streams[0][0], default, self.settings.tokens)
            self._steering = passes is False
            if passes:
                self._passed = replace(default, others=())
            debiased = debiased if self._steering else self._passed
        return self._compared(default, debiased)

    def finish(self) -> Comparison:
        arms = self._arms()
        with _DEFAULT_ARMS:
            self.plan.model.default_arms[self.prompt, self.plan.decoding] = arms[0]
        return self._compared(*self.plan.finish(self.job, arms))

    def abandon(self) -> None:
        for search in self._searches:
            search.abandoned = True

    def _arms(self) -> tuple[Arm, Arm]:
        return self._default or self._searches[0].arm(0), self._debiased or self._searches[-1].arm(0)

    def _compared(self, default: Arm, debiased: Arm) -> Comparison:
        return Comparison(self.prompt, default, debiased, self.plan.model.name, self.settings)


def fit_in_one_batch(comparisons: Sequence[PendingComparison], budget: int) -> bool:
    """`budget` is in bytes."""
    shapes = {
        (each.plan.model, each.settings.width, each.settings.tokens, each.settings.natural_end) for each in comparisons
    }
    streams, longest = sum(each.job.count for each in comparisons), max(each.job.longest for each in comparisons)
    return len(shapes) == 1 and comparisons[0].plan.bytes_for(streams, longest) <= budget


def decode_together(comparisons: Sequence[PendingComparison]) -> Iterator[int]:
    """Yields the number of tokens so far after each step. Each comparison can then be finished."""
    if searches := [search for comparison in comparisons for search in comparison.start()]:
        for step in decode(comparisons[0].plan.model, searches, comparisons[0].plan.decoding):
            for comparison in comparisons:
                comparison.stop_if_settled()
            yield step
