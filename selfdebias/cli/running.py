"""Where the studies of `selfdebias evaluate` run: in this process, or on Ray."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option
from typer.core import TyperCommand

from selfdebias.core.errors import InputError
from selfdebias.core.models import Models

from .options import Command, keyword, with_options
from .output import print_sections

if TYPE_CHECKING:
    from selfdebias.evaluation.runs.runner import Executor
    from selfdebias.evaluation.runs.study import Study

Ray = Annotated[
    str | None,
    Option("--ray", metavar="[ADDRESS]", help="Run on Ray Data: on this machine, or on the cluster at HOST:PORT."),
]
RayWorkers = Annotated[int | None, Option(help="With --ray; one for each GPU, or for every few CPUs, unless given.")]


@dataclass(frozen=True)
class CarryOut:
    """Runs a study and prints its headlines. The studies of one command share their models."""

    executor: "Executor | None" = None

    def __call__(self, study: "Study", out: Path, *, published: bool = False) -> None:
        from selfdebias.evaluation.runs.folder import Run
        from selfdebias.evaluation.runs.runner import check_ready
        from selfdebias.evaluation.studies.evaluating import evaluate
        from selfdebias.evaluation.studies.reporting import headlines_of

        check_ready(study, Run(out))  # Before `_models` imports torch.
        run = evaluate(study, out, models=self._models, executor=self.executor, published=published)
        print_sections(headlines_of(run, published=published))
        print(f"Report: {run.report}")

    @cached_property
    def _models(self) -> Models:
        return Models()


class StudyCommand(TyperCommand):
    """Typer has no options whose value is optional, so a bare --ray is given one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = pairwise([*args, "-"])
        return super().parse_args(ctx, ["--ray=local" if a == "--ray" and b.startswith("-") else a for a, b in pairs])


def with_ray(command: Command) -> Command:
    """Gives a study's command --ray, which holds for its `carry_out`."""
    return with_options(command, "carry_out", [keyword("ray", Ray), keyword("ray_workers", RayWorkers)], _carry_out)


@contextmanager
def _carry_out(ray: str | None, ray_workers: int | None) -> Iterator[CarryOut]:
    if ray is not None:
        from selfdebias.evaluation.cluster import RayExecutor

        with RayExecutor(ray, ray_workers) as executor:
            yield CarryOut(executor)
    elif ray_workers is not None:
        raise InputError("--ray-workers needs --ray.")
    else:
        yield CarryOut()
