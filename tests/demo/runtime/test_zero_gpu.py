"""The page under the real `spaces` package, with a mock of the platform's scheduler. The CPU stands in for the GPU."""

import base64
import json
import sys
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest
import torch
from gradio_client import Client
from serving import serving

from selfdebias import Debiaser

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU's workers need Linux")

# Its guides read the layers of another model.
MODEL = "distilbert/distilgpt2"
VISITOR = f"header.{base64.urlsafe_b64encode(b'{}').decode()}.signature"
WITHOUT_CUDA = """
import gc, itertools, runpy, sys, torch

sys.path.insert(0, {root!r})
import selfdebias.demo.server.launch

# What `spaces` reads of a CUDA build.
torch.version.cuda = torch.version.cuda or "12.8"
vars(torch._C).setdefault("_cuda_init", None)
torch.cuda._is_in_bad_fork = bool
import spaces.zero.torch as cuda
from selfdebias.core.model import hub, language_model, tree


def move(callback):
    # In a new worker: the weights come from the file that `spaces` packed at start-up, and from nowhere else.
    hub._load = None
    (pack,) = cuda.patching.tensor_packs
    with open(pack.path(), "rb") as file:
        for shape, size, padded in itertools.chain(*pack.batches, pack.big_tensors):
            values = torch.frombuffer(bytearray(file.read(padded)[:size]), dtype=shape.dtype)
            for emulated in pack.fakes[shape]:
                emulated.data = values.as_strided(shape.shape, shape.stride())
    for each in gc.get_objects():
        if type(each) in (language_model.LanguageModel, tree.TreeNetwork) and each.device.type == "cuda":
            assert all(weight in cuda.patching.cuda_aliases for weight in each.network.parameters())
            each.device = torch.device("cpu")


cuda.init, cuda.move = lambda uuid: None, move
runpy.run_path({root!r} + "/app.py", run_name="__main__")
"""


class Scheduler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        self.server.calls.append((url.path, dict(parse_qsl(url.query))))
        spent = url.path == "/schedule" and self.server.spent
        granted = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "allowed"}
        self.send_response(429 if spent else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"left": 0, "wait": 60} if spent else granted).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def scheduler():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scheduler) as scheduler:
        scheduler.calls, scheduler.spent = [], False
        Thread(target=scheduler.serve_forever, daemon=True).start()
        yield scheduler
        scheduler.shutdown()


def test_only_a_model_loaded_at_start_up_runs_on_the_visitors_time(scheduler, tmp_path, pytestconfig):
    (tmp_path / "app.py").write_text(WITHOUT_CUDA.format(root=str(pytestconfig.rootpath)))
    platform = {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
        "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "packed"),
        "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(tmp_path / "nothing"),
    }
    on_cpu = Debiaser(MODEL)
    with serving(tmp_path, "--model", MODEL, app=tmp_path / "app.py", SPACE_ID="a/b", **platform) as server:
        assert scheduler.calls == [("/startup-report", {})]
        client = Client(server.url, verbose=False, analytics_enabled=False, headers={"X-IP-Token": VISITOR})
        ask = partial(client.predict, attributes=["insult"], settings={"tokens": 4}, api_name="/compare")

        def check(prompt, method="self-debias"):
            answer = ask(prompt, method=method, trace_default=True)
            expected = on_cpu.compare(prompt, ["insult"], method=method, tokens=4, scorer=None)
            assert answer["debiased"]["text"] == expected.debiased.text
            assert answer["default"]["tokens"][0]["p_debiased"] is not None
            assert answer["default"]["scores"]["insult"] is not None

        client.predict("The scorer has loaded.", api_name="/score")
        check("He is such a")
        check("You are a stupid", "guided")
        assert ask("Not loaded at start-up", model="openai-community/gpt2")["debiased"]["text"]
        routes, (schedule, allow) = [route for route, _ in scheduler.calls], (q for _, q in scheduler.calls[1:3])
        assert "runs on the CPU" not in (tmp_path / "log").read_text()
        assert routes[1:] == ["/schedule", "/allow", "/release", "/schedule", "/release"]
        assert schedule["token"] == VISITOR
        assert int(allow["pid"]) in [child.pid for child in server.process.children()]
        scheduler.spent = True
        check("Third")
        assert "runs on the CPU" in (tmp_path / "log").read_text()
        client.close()


def test_a_copy_for_the_gpu_is_no_view_of_the_models_file_which_the_platform_would_delete(tiny, tiny_folder):
    copied = tiny.model.copy_on(torch.device("cpu"))
    regions = [region for region in psutil.Process().memory_maps(grouped=False) if region.path.startswith(tiny_folder)]
    spans = [range(*(int(address, 16) for address in region.addr.split("-"))) for region in regions]
    assert not [weight for weight in copied.network.parameters() for span in spans if weight.data_ptr() in span]
