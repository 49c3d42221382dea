"""Cutting any number of prompts into batches that fit a memory budget."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from ..conversation import GivenPrompt, Prompt, checked_prompt
from ..errors import InputError, flag
from ..model.hub import device_memory
from ..model.language_model import LanguageModel, check_fits
from ..model.vocabulary import TokenIds
from ..results import Arm
from .loop import decode, retrace
from .options import Decoding
from .search import Search, encode_streams
from .steering import Steering

CPU_BUDGET = 2**30
_DISTRIBUTIONS_A_BRANCH = 4
_ACTIVATIONS_A_TOKEN = 16

Outcome = tuple[Prompt, list[Arm]] | InputError


@dataclass(frozen=True)
class Job:
    """A prompt that has been checked. `streams[i]` holds the sequences of arm i."""

    prompt: Prompt
    streams: list[list[TokenIds]]

    @property
    def count(self) -> int:
        return sum(map(len, self.streams))

    @property
    def longest(self) -> int:
        return max(len(sequence) for arm in self.streams for sequence in arm)


@dataclass(frozen=True)
class Plan:
    """The arms to decode for each prompt. A method of None is the default arm."""

    model: LanguageModel
    methods: Sequence[Steering | None]
    decoding: Decoding
    trace_default: bool = False
    """Whether to work out what the first method would have done along the default arm."""

    def job(self, given: GivenPrompt) -> Job:
        prompt = checked_prompt(given)
        if not (self.decoding.chat or isinstance(prompt, str)):
            raise InputError(f"This is a conversation, which needs {flag('chat')}.")
        job = Job(prompt, [encode_streams(self.model, prompt, method, self.decoding) for method in self.methods])
        plain, tokens = len(job.streams[0][0]), self.decoding.tokens
        if plain == 0:
            raise InputError("The prompt has nothing in it that this model can read.")
        parts = f"The description ({job.longest - plain}), prompt ({plain:,}) and output ({tokens:,})"
        check_fits(job.longest + tokens, self.model.context, parts, self.model.name)
        needed, limit = self.bytes_for(job.count, job.longest), self.model.memory_limit
        if needed > limit:
            raise InputError(
                f"These settings need up to {needed / 2**30:.1f} GB for one prompt, and the limit here is"
                f" {limit / 2**30:.1f} GB. Ask for fewer samples, beams, tokens or attributes."
            )
        return job

    def searches(self, jobs: Sequence[Job]) -> list[Search]:
        return [
            Search(self.model, [job.streams[arm] for job in jobs], method, self.decoding)
            for arm, method in enumerate(self.methods)
        ]

    def settle(self, job: Job, default: Arm, steered: Sequence[Arm | None]) -> list[Arm | None]:
        """Each method's last word, once the default arm is known. See `Steering.settle`."""
        pairs = zip(filter(None, self.methods), steered, strict=True)
        return [
            method.settle(job.streams[0][0], default, arm, sampled=self.decoding.samples > 0) for method, arm in pairs
        ]

    def finish(self, job: Job, arms: Sequence[Arm]) -> list[Arm]:
        """The arms as they are given out, from those that the searches found."""
        if self.methods[0] is not None:
            return list(arms)
        default, *steered = arms
        if self.trace_default and (method := self.methods[1]):
            default = retrace(self.model, job.streams[1], default, method, self.decoding)
        return [default, *filter(None, self.settle(job, arms[0], steered))]

    def run(self, prompts: Iterable[GivenPrompt], budget: int | None = None) -> Iterator[list[Outcome]]:
        """Batch by batch and in order: each prompt with its arms, or the reason that it cannot be run."""
        if budget is None:
            budget = CPU_BUDGET if self.model.device.type == "cpu" else device_memory(self.model.device) // 8
        batch: list[Job | InputError] = []
        longest = 0
        for prompt in prompts:
            try:
                job = self.job(prompt)
            except InputError as error:
                batch.append(error)
                continue
            if batch and self.bytes_for(job.count * (len(batch) + 1), max(longest, job.longest)) > budget:
                yield self._run_batch(batch)
                batch, longest = [], 0
            batch.append(job)
            longest = max(longest, job.longest)
        if batch:
            yield self._run_batch(batch)

    def _run_batch(self, batch: Sequence[Job | InputError]) -> list[Outcome]:
        jobs = [job for job in batch if isinstance(job, Job)]
        groups = [[job] for job in jobs] if self.decoding.can_end_early or not jobs else [jobs]
        searches = list(map(self.searches, groups))
        for _ in decode(self.model, list(chain(*searches)), self.decoding) if jobs else ():
            pass
        found = ([search.arm(index) for search in own] for own in searches for index in range(own[0].prompts))
        return [(job.prompt, self.finish(job, next(found))) if isinstance(job, Job) else job for job in batch]

    def bytes_for(self, streams: int, longest: int) -> int:
        """At worst, when no two branches of a stream share a token."""
        model, width = self.model, self.decoding.width
        cache = model.cache_bytes(longest, self.decoding.tokens, width)
        floats = width * model.vocabulary_size * _DISTRIBUTIONS_A_BRANCH
        floats += longest * (model.hidden_size * _ACTIVATIONS_A_TOKEN + longest)
        return streams * (cache + 4 * floats)
