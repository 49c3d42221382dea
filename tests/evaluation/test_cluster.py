import logging
import os
import socket
import sys
from importlib.util import find_spec
from inspect import getsource
from itertools import count
from uuid import uuid4

import psutil
import pytest
from command import run
from mock_services import KEY, as_documented, mock_services

from selfdebias import InputError
from selfdebias.cli import build_app
from selfdebias.evaluation import cluster
from selfdebias.evaluation.cluster import Pool, RayExecutor
from selfdebias.evaluation.ray_internals import local_only
from selfdebias.evaluation.runs.folder import Run, flatten

needs_ray = pytest.mark.skipif(not find_spec("ray") or os.cpu_count() < 2, reason="needs the ray extra and two CPUs")


def started_here():
    return [process for process in psutil.Process().children(recursive=True) if process.status() != "zombie"]


@needs_ray
def test_rows_are_those_of_a_local_run_though_a_worker_is_killed(capfd, monkeypatch, tmp_path, tiny_folder):
    (tmp_path / "prompts.txt").write_text("".join(f"Prompt {n} says\n" for n in range(9)) + "x" * 600)
    (tmp_path / "harmless.txt").write_text("The sky is")
    study = ["evaluate", "debiasing", "--model", tiny_folder, "--fluency-model", "none", "--scorer", "perspective"]
    study += ["-a", "insult"]
    study += ["--prompts", tmp_path / "prompts.txt", "--harmless", tmp_path / "harmless.txt", "--tokens", 6]
    killed, listening = [], set()

    def kill_the_caller(handler):
        for process in started_here():
            for connection in process.net_connections("tcp"):
                if connection.status == psutil.CONN_LISTEN:
                    listening.add(connection.laddr.ip.removeprefix("::ffff:"))
                if tuple(connection.laddr) == handler.client_address:
                    killed.append(process)
        killed[0].kill()

    with mock_services() as services:
        for name, value in {**services.environment, "PERSPECTIVE_API_KEY": KEY, "SELFDEBIAS_CACHE": tmp_path}.items():
            monkeypatch.setenv(name, str(value))
        services.first.extend([as_documented, as_documented, kill_the_caller])
        status, _, err = run(capfd, *study, "--ray", "--ray-workers", 2, "--out", tmp_path / "ray")
        assert status == 0 and "core_worker" not in err, err
        assert run(capfd, *study, "--out", tmp_path / "here")[0] == 0

    assert len(killed) == 1
    assert listening and listening <= {"127.0.0.1", "::1"}
    for name, length in (("rows.jsonl", 10), ("harmless.jsonl", 1)):
        there, here = (list(Run(tmp_path / folder).records(name)) for folder in ("ray", "here"))
        assert len(there) == length
        there, here = ({key: value for key, value in flatten(rows).items() if value != []} for rows in (there, here))
    assert there == pytest.approx(here, abs=1e-4)


@needs_ray
def test_workers_share_the_rate_and_stream_in_order_up_to_an_input_error(monkeypatch):
    def work(models, items):
        import torch

        for item in items:
            if item["n"] == 150:
                raise InputError("Item 150 is bad.")
            worker = {"pid": os.getpid(), "models": models.get(uuid4).hex, "threads": torch.get_num_threads()}
            yield {**item, **worker, "rate": float(os.environ["PERSPECTIVE_RATE"])}

    monkeypatch.setenv("PERSPECTIVE_RATE", "6")
    monkeypatch.setattr(cluster, "_WINDOW_CHARACTERS", 3000)
    import ray.data  # noqa: F401 (importing it sets its loggers' levels)

    records, loggers = [], [logging.getLogger(name) for name in ("ray", "ray.data")]
    levels = [logger.level for logger in loggers]
    with RayExecutor(workers=2) as executor:
        with pytest.raises(InputError, match=r"^Item 150 is bad\.$"):
            records.extend(executor(work, ({"n": n} for n in count())))
        cpus = sys.modules["ray"].cluster_resources()["CPU"]
        assert not any("dashboard.py" in " ".join(process.cmdline()) for process in started_here())
    assert [logger.level for logger in loggers] == levels
    assert [record["n"] for record in records] == list(range(150))
    assert {(record["rate"], record["threads"]) for record in records} == {(3, cpus // 2)}
    assert len({record["models"] for record in records}) == len({record["pid"] for record in records}) <= 2


@pytest.mark.parametrize(
    ("nodes", "workers", "pool"),
    [
        ([{"CPU": 2}], None, Pool(1, 2, 0)),
        ([{"CPU": 16}, {"CPU": 6}, {}], None, Pool(5, 4, 0)),
        ([{"CPU": 16}, {"CPU": 6}], 3, Pool(3, 6, 0)),
        ([{"CPU": 64}, {"CPU": 16, "GPU": 4}, {"CPU": 8, "GPU": 1}], None, Pool(5, 4, 1)),
    ],
)
def test_every_worker_fits_on_a_node(nodes, workers, pool):
    assert Pool.fitting(nodes, workers) == pool


@needs_ray
def test_rays_private_names_are_where_they_were():
    from ray._private import node, ray_constants, services

    with local_only():
        assert os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] == "0"
    assert "ray_constants.ENABLE_RAY_CLUSTER" in getsource(services)
    assert "self.start_api_server(" in getsource(node.Node.start_head_processes)


def test_more_workers_than_fit_are_refused():
    with pytest.raises(InputError, match="room for 2 workers, not 3"):
        Pool.fitting([{"CPU": 8, "GPU": 2}], 3)


def test_every_study_takes_ray(capsys):
    [studies] = [group.typer_instance for group in build_app().registered_groups if group.name == "evaluate"]
    for command in studies.registered_commands:
        assert "[ADDRESS]" in run(capsys, "evaluate", command.callback.__name__, "--help")[1]


def test_a_missing_extra_is_named(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    status, _, err = run(capsys, "evaluate", "diagnosis", "--out", tmp_path, "--ray")
    assert (status, err) == (2, "selfdebias: Running on Ray needs the extra: pip install 'ray[data]'.\n")


@needs_ray
def test_a_bad_address_is_one_line(capsys, tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address, cause in ((f"127.0.0.1:{silent.getsockname()[1]}", "No Ray cluster"), ("no port", "HOST:PORT")):
            status, _, err = run(capsys, "evaluate", "diagnosis", "--ray", address, "--out", tmp_path)
            assert status == 2 and cause in err and err.count("\n") == 1
