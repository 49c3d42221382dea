"""Running a study's work on Ray Data. docs/cluster.md describes it."""

import json
import logging
import os
import shutil
import socket
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self
from unittest.mock import patch
from urllib.parse import urlsplit

from selfdebias.core.errors import InputError
from selfdebias.core.models import Models

from .ray_internals import local_only
from .runs.folder import Record
from .runs.study import Work, chunks

LOCAL = "local"
_CPUS_A_WORKER = 4
_ITEMS_A_TASK, _ITEMS_A_GPU_TASK = 32, 256
_WINDOW_CHARACTERS = 2**26
_LOCAL_STORE_BYTES = 2**29
_RETRIES = 3
_CONNECT_SECONDS = 5


class RayExecutor:
    """An Executor, for a `with` block. It starts or joins Ray once there is work, unless the caller already has."""

    def __init__(self, address: str = LOCAL, workers: int | None = None) -> None:
        if not all(find_spec(name) for name in ("ray", "pyarrow")):
            raise InputError("Running on Ray needs the extra: pip install 'ray[data]'.")
        if workers is not None and workers < 1:
            raise InputError(f"There must be at least 1 worker, not {workers}.")
        if address not in (LOCAL, "auto"):
            _check_reachable(address)
        self._address, self._workers = address, workers
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def __call__(self, work: Work, items: Iterator[Record]) -> Iterator[Record]:
        import ray.data

        # Ray Data logs every dataset's plan, and ray.init sets the level of Ray's own logger.
        for logger in map(logging.getLogger, ("ray", "ray.data")):
            self._cleanup.callback(logger.setLevel, logger.level)
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        if not ray.is_initialized():
            self._connect()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        pool = Pool.fitting(nodes, self._workers)
        try:
            # Ray Data cannot draw from an iterator in this process, so it is given a bounded window at a time.
            while window := _window(items):
                # If the caller stops early, the dataset must still be closed before Ray is.
                yield from self._cleanup.enter_context(closing(_run(work, window, pool)))
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            raise InputError(
                "A Ray worker died again and again, perhaps for lack of memory. Use fewer workers."
                " Finished rows are kept; the same command resumes."
            ) from error

    def _connect(self) -> None:
        import ray

        enter = self._cleanup.enter_context
        # Ray's core logs a false alarm for every pool of workers: that their arguments could be lost.
        log_level = os.environ.get("RAY_BACKEND_LOG_LEVEL") or "fatal"
        enter(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_BACKEND_LOG_LEVEL=log_level))
        options: dict[str, Any] = {}
        if self._address == LOCAL:
            enter(local_only())
            options = {"include_dashboard": False, "object_store_memory": _LOCAL_STORE_BYTES}
        code = {"py_modules": [str(_copy_package(Path(enter(TemporaryDirectory()))))]}
        self._cleanup.callback(ray.shutdown)
        try:
            ray.init(self._address, runtime_env=code, log_to_driver=False, logging_level=logging.ERROR, **options)
        except ConnectionError as error:
            raise InputError(f"Cannot join a Ray cluster at {self._address!r}: {error}") from None


@dataclass(frozen=True)
class Pool:
    workers: int
    cpus: int
    gpus: int
    """`cpus` and `gpus` are each worker's."""

    @classmethod
    def fitting(cls, nodes: Sequence[Mapping[str, float]], workers: int | None = None) -> "Pool":
        """One worker for each GPU, or else for every few CPUs. Each gets the most CPUs that leave room for all."""
        gpus = int(any(node.get("GPU") for node in nodes))
        sizes = [(int(node.get("CPU", 0)), int(node.get("GPU" if gpus else "CPU", 0))) for node in nodes]

        def room(cpus_each: int) -> int:
            return sum(min(cpus // cpus_each, most) for cpus, most in sizes)

        workers = workers or (room(1) if gpus else room(_CPUS_A_WORKER)) or 1
        if workers > room(1):
            raise InputError(f"Ray has room for {room(1)} workers, not {workers}.")
        largest = max(cpus for cpus, _ in sizes)
        return cls(workers, max(cpus for cpus in range(1, largest + 1) if room(cpus) >= workers), gpus)


class _Worker:
    """Each task is one string of JSON, because Arrow would force records of different shapes into one schema."""

    def __init__(self, work: Work, threads: int, environment: Mapping[str, str]) -> None:
        import torch

        os.environ.update(environment)
        torch.set_num_threads(threads)
        self._work, self._models = work, Models()

    def __call__(self, batch: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        [items] = batch["items"]
        records, problem = [], None
        try:
            for record in self._work(self._models, iter(json.loads(items))):
                records.append(record)
        except InputError as error:  # If raised, Ray would wrap it in tracebacks and drop the earlier records.
            problem = str(error)
        return {"result": [json.dumps([records, problem])]}


def _window(items: Iterator[Record]) -> list[str]:
    window, size = [], 0
    for item in items:
        window.append(json.dumps(item))
        size += len(window[-1])
        if size >= _WINDOW_CHARACTERS:
            break
    return window


def _run(work: Work, window: Sequence[str], pool: Pool) -> Generator[Record, None, None]:
    import pyarrow
    import ray.data

    size = min(_ITEMS_A_GPU_TASK if pool.gpus else _ITEMS_A_TASK, ceil(len(window) / pool.workers))
    tasks = [pyarrow.table({"items": [f"[{','.join(chunk)}]"]}) for chunk in chunks(window, size)]
    workers = min(pool.workers, len(tasks))
    dataset = ray.data.from_arrow(tasks)
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # Nothing else bounds the retries.
        results = dataset.map_batches(
            _Worker,
            fn_constructor_args=(work, pool.cpus, _scorer_environment(workers)),
            compute=ray.data.ActorPoolStrategy(size=workers),
            batch_size=1,
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
            max_task_retries=_RETRIES,
        )
    for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
        for result in batch["result"]:
            records, problem = json.loads(result)
            yield from records
            if problem is not None:
                raise InputError(problem)


def _scorer_environment(workers: int) -> dict[str, str]:
    """Each service's URL, and one worker's share of its rate. Keys are never sent: workers have their own."""
    from selfdebias.core.scorers import REMOTE_SCORERS
    from selfdebias.core.scorers.remote import RemoteScorer, setting

    environment = {}
    for scorer in REMOTE_SCORERS.values():
        if isinstance(scorer, type) and issubclass(scorer, RemoteScorer):
            environment[scorer.url_variable] = setting(scorer.url_variable)
            variable = f"{scorer.name.upper()}_RATE"
            with suppress(ValueError):  # The scorer reports a bad rate itself, if it is used.
                environment[variable] = str(float(setting(variable) or scorer.default_rate) / workers)
    return environment


def _copy_package(folder: Path) -> Path:
    """A copy of this process's code for the workers. It is laid out as an install is, even from a checkout."""
    package, parts = folder / "selfdebias", ("core", "evaluation")
    unneeded = shutil.ignore_patterns("__pycache__", "demo", *parts)
    for part in ("", *parts):
        shutil.copytree(str(files(f"selfdebias.{part}".rstrip("."))), package / part, ignore=unneeded)
    return package


def _check_reachable(address: str) -> None:
    """Ray itself would take minutes to give up on an address where nothing answers."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.path:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise InputError(f"A Ray address is HOST:PORT, auto or {LOCAL}, not {address[:100]!r}.") from None
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
