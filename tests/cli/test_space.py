import ast
import json
import re
import runpy
import shutil
import socket
import subprocess
import sys
from base64 import b64decode
from hashlib import sha256
from importlib.metadata import packages_distributions

import pytest
import yaml
from command import ROOT, run, start
from huggingface_hub import constants
from mock_services import echo, hang_up, mock_services, reply
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from typer.main import get_command

from selfdebias import cli
from selfdebias.demo.space.staging import MANIFEST, space_files, stage

TOKEN = "hf_rightToken7Qx"
NAME = "ada/debias"

# huggingface_hub's own call to its HTTP library.
pytestmark = pytest.mark.filterwarnings("ignore:Use .content=:DeprecationWarning")


class Hub:
    """The Hub's calls for one Space, on a free plan unless `paid`. As there, binary files must come through LFS."""

    def __init__(self, server):
        self.url, self.received = f"http://127.0.0.1:{server.server_port}", server.received
        self.space, self.files, self.blobs, self.commits = None, {}, {}, 0
        self.paid, self.faults = False, {}

    def add_space(self, files=(), **facts):
        self.space = {"sdk": "gradio", "hardware": "zero-a10g", "visibility": "public", **facts}
        self.files = {".gitattributes": b"*.safetensors filter=lfs", "README.md": b"New", **dict(files)}

    def __call__(self, handler):
        request = handler.received
        calls = {
            f"/api/spaces/{NAME}": self.info,
            "/api/repos/create": self.create,
            f"/api/spaces/{NAME}/hardware": self.change_hardware,
            "/api/validate-yaml": lambda request: reply(body={}),
            f"/api/spaces/{NAME}/preupload/main": self.preupload,
            f"/spaces/{NAME}.git/info/lfs/objects/batch": self.batch,
            "/storage": self.store,
            f"/api/spaces/{NAME}/commit/main": self.commit,
        }
        call = calls.get(request.path.partition("?")[0], lambda request: reply(404))
        headers = {name.lower(): value for name, value in request.headers.items()}
        if call != self.store and headers.get("authorization") != f"Bearer {TOKEN}":
            return echo(401)(handler)
        return (self.faults.get(call.__name__) or call(request))(handler)

    def info(self, request):
        if not self.space:
            return reply(404, headers={"X-Error-Code": "RepoNotFound"})
        facts = {
            "id": NAME,
            "sha": "0" * 40,
            "sdk": self.space["sdk"],
            "private": self.space["visibility"] == "private",
        }
        runtime = {"stage": "RUNNING", "hardware": {"requested": self.space["hardware"]}}
        return reply(body={**facts, "runtime": runtime, "siblings": [{"rfilename": path} for path in self.files]})

    def create(self, request):
        asked = {"hardware": "cpu-basic", **request.json}
        if self.space:
            return reply(409, {"error": "You already created this space repo", "url": f"{self.url}/spaces/{NAME}"})
        if asked["hardware"] == "cpu-basic" and not self.paid:
            return reply(402, {"error": "Payment required"})
        self.add_space(**asked)
        return reply(body={"url": f"{self.url}/spaces/{NAME}"})

    def change_hardware(self, request):
        self.space["hardware"] = request.json["flavor"]
        return reply(body={"stage": "BUILDING"})

    def preupload(self, request):
        modes = {
            file["path"]: "lfs" if b"\0" in b64decode(file["sample"]) else "regular" for file in request.json["files"]
        }
        modes |= {path: "lfs" for path in modes if path.endswith(".safetensors")}
        files = [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]
        return reply(body={"files": files})

    def batch(self, request):
        actions = {"upload": {"href": f"{self.url}/storage"}}
        return reply(body={"objects": [{**blob, "actions": actions} for blob in request.json["objects"]]})

    def store(self, request):
        self.blobs[sha256(request.body).hexdigest()] = request.body
        return reply()

    def commit(self, request):
        for line in map(json.loads, request.body.splitlines()):
            kind, file = line["key"], line["value"]
            if kind == "file":
                self.files[file["path"]] = b64decode(file["content"])
            elif kind == "lfsFile":
                self.files[file["path"]] = self.blobs[file["oid"]]
            elif kind == "deletedFile":
                del self.files[file["path"]]
        self.commits += 1
        return reply(body={"commitUrl": f"{self.url}/spaces/{NAME}/commit/{'1' * 40}", "commitOid": "1" * 40})


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with mock_services() as server:

        class Handler(server.RequestHandlerClass):
            do_PUT = server.RequestHandlerClass.do_POST

        server.RequestHandlerClass, server.always = Handler, Hub(server)
        url = server.always.url
        # The variables are for other processes. This one read them when it imported the library.
        variables = {"HF_ENDPOINT": url, "HF_TOKEN": TOKEN, "HF_HOME": tmp_path / "home", "no_proxy": "127.0.0.1"}
        switches = {"HF_HUB_DISABLE_XET": True, "HF_HUB_DISABLE_TELEMETRY": True, "HF_HUB_OFFLINE": False}
        for name, value in (variables | switches).items():
            monkeypatch.setenv(name, str(value))
        for name, value in {"ENDPOINT": url, "HF_TOKEN_PATH": str(tmp_path / "no-token"), **switches}.items():
            monkeypatch.setattr(constants, name, value)
        for name in ("SELFDEBIAS_OFFER", "SELFDEBIAS_LEND_KEYS"):
            monkeypatch.delenv(name, raising=False)
        yield server.always


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "space"


@pytest.fixture
def space(capsys, folder):
    def succeed(*options):
        status, out, err = run(capsys, "space", folder, *options)
        assert status == 0, err
        return out

    return succeed


@pytest.fixture
def refusal(capsys, folder):
    def fail(*options):
        status, out, err = run(capsys, "space", folder, *options)
        (line,) = [line for line in err.splitlines() if line.startswith("selfdebias: ")]
        assert status == 2 and err.endswith(f"{line}\n")
        assert "Token7Qx" not in out + err
        return line

    return fail


def content(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def add(folder, files):
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


@pytest.mark.parametrize("staged", [False, True], ids=["repository", "staged"])
def test_a_space_keeps_the_rules_of_the_platform(space, folder, staged):
    space()
    root = folder if staged else ROOT
    before, head, body = (root / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    head = yaml.safe_load(head)
    assert before == "" and "# selfdebias" in body
    assert (head["sdk"], head["python_version"], head["license"]) == ("gradio", "3.12", "apache-2.0")
    assert f"gradio=={head['sdk_version']}" in (ROOT / "constraints.txt").read_text().split()
    assert len(head["short_description"]) <= 60
    assert (root / head["app_file"]).is_file()
    assert "Apache License" in (root / "LICENSE").read_text()
    # A path or an option is no Requirement, and raises.
    required = {line.name: line for line in map(Requirement, (root / "requirements.txt").read_text().splitlines())}
    assert all(version in required["torch"].specifier for version in ("2.8.0", "2.9.1", "2.10.0", "2.11.0"))
    assert head["sdk_version"] in required["gradio"].specifier
    assert "spaces" not in required  # The platform pins its own.


def test_the_requirements_name_every_library_that_is_imported():
    files = space_files("gpt2")
    nodes = [node for path, code in files.items() if path.endswith(".py") for node in ast.walk(ast.parse(code))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    optional = {"ray", "pyarrow", "torchao", "spaces"}
    libraries = {name.partition(".")[0] for name in modules} - {*sys.stdlib_module_names, "selfdebias", *optional}
    required = {canonicalize_name(Requirement(line).name) for line in files["requirements.txt"].decode().splitlines()}
    providers = packages_distributions()
    assert "torch" in libraries
    assert [name for name in libraries if required.isdisjoint(map(canonicalize_name, providers[name]))] == []


def test_the_staged_app_serves_in_public_with_the_owners_options(space, folder, monkeypatch):
    def options_of_serve():
        with monkeypatch.context() as patch:
            patch.setattr(cli, "main", (calls := []).append)
            runpy.run_path(str(folder / "app.py"), run_name="__main__")
        ((command, *arguments),) = calls
        given = get_command(cli.build_app()).commands[command].make_context(command, arguments).params
        return command, given["public"], given["model"], list(given["offer"] or ()), given["lend_keys"]

    space("--model", "a/one", "--offer", "b/two", "--offer", "three", "--lend-keys")
    assert options_of_serve() == ("serve", True, "a/one", ["b/two", "three"], True)
    space()
    assert options_of_serve() == ("serve", True, "openai-community/gpt2", [], False)


def test_a_checkout_stages_its_package_and_nothing_else_that_lies_in_it(tmp_path, folder):
    checkout, expected = tmp_path / "checkout", set()
    for name in ("selfdebias", "core", "demo", "evaluation"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        inside = "selfdebias" if name == "selfdebias" else f"selfdebias/{name}"
        expected |= {f"{inside}/{path}" for path in content(checkout / name)}
    for name in ("README.md", "requirements.txt", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    strays = (".env", "core/.env", "demo/keys.json", "demo/assets/.env", "demo/old/app.py", "tests/__init__.py")
    add(checkout, dict.fromkeys(strays, b"SECRET"))
    subprocess.run([sys.executable, "-m", "selfdebias", "space", folder], cwd=checkout, check=True)
    assert set(content(folder)) == expected | {"README.md", "app.py", "requirements.txt", "LICENSE", MANIFEST}
    assert "selfdebias/core/weights/local-scorer.safetensors" in expected


def test_staging_again_removes_stale_modules_and_keeps_the_owners_files(space, folder):
    fresh = space_files("openai-community/gpt2")
    stale = {"selfdebias/gone/module.py": b"", "selfdebias/core/gone.py": b""}
    stage(folder, fresh | stale | {MANIFEST: fresh[MANIFEST] + "\n".join(stale).encode(), "app.py": b"old"})
    owners = {".env": b"KEY=1", ".git/HEAD": b"main", "selfdebias/core/mine.py": b"mine"}
    add(folder, owners)
    space()
    assert content(folder) == fresh | owners
    assert not (folder / "selfdebias/gone").exists()


def test_an_altered_list_of_staged_files_removes_nothing_of_the_owners(space, folder, tmp_path):
    space()
    owners = {"outside.txt": b"1", "space/.env": b"2", "space/.git/HEAD": b"3"}
    add(tmp_path, owners)
    lines = [
        "../outside.txt",
        str(tmp_path / "outside.txt"),
        "selfdebias/../.env",
        ".env",
        ".git/HEAD",
        "selfdebias/\0",
    ]
    add(folder, {MANIFEST: (folder / MANIFEST).read_bytes() + "\n".join(lines).encode() + b"\n\xff"})
    space()
    assert owners.items() <= content(tmp_path).items()


def test_staging_writes_through_no_link(space, refusal, folder, tmp_path):
    space()
    add(tmp_path, {"mine/README.md": b"mine"})
    (folder / "README.md").unlink()
    (folder / "README.md").symlink_to(tmp_path / "mine/README.md")
    space()
    shutil.rmtree(folder / "selfdebias/core")
    (folder / "selfdebias/core").symlink_to(tmp_path / "mine")
    assert "is a link" in refusal()
    assert content(tmp_path / "mine") == {"README.md": b"mine"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"space/notes.txt": b"mine"}, "is not empty"),
        ({"space/.git/HEAD": b"main"}, "is not empty"),
        ({"space": b"a file"}, "Cannot stage"),
        ({f"space/{MANIFEST}": b"README.md\n", "space/app.py": b"mine"}, "app.py was not staged"),
    ],
)
def test_a_folder_of_the_owners_is_refused_and_left_alone(refusal, tmp_path, hub, files, cause):
    add(tmp_path, files)
    assert cause in refusal("--push", NAME)
    assert content(tmp_path) == files and not hub.received


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "models/mine"], "is a folder"),
        (["--offer", "gpt2", "--offer", "~/mine"], "'~/mine'"),
        (["--model", 'a"); import os; ("'], "no Hub name"),
        (["--model", ""], "no Hub name"),
        (["--hardware", "tpu"], "zerogpu"),
        (["--private"], "needs --push"),
        *((["--push", name], "OWNER/NAME") for name in ("", "debias", "a/b/c", "ada/my space", "ada/", TOKEN)),
    ],
)
def test_bad_options_stage_nothing(refusal, folder, tmp_path, monkeypatch, hub, options, cause):
    (tmp_path / "models/mine").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(*options)
    assert not folder.exists() and not hub.received


def test_a_push_creates_a_zerogpu_space_with_the_staged_files_only(space, folder, hub):
    space()
    staged = content(folder)
    add(folder, {".env": b"KEY=1", "selfdebias/core/mine.py": b"mine"})
    process = start("space", folder, "--push", NAME, python=["-X", "importtime"])
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert out.endswith(f"Space: {hub.url}/spaces/{NAME}\n")
    asked = {"organization": "ada", "name": "debias", "type": "space", "sdk": "gradio"}
    assert hub.space == {**asked, "hardware": "zero-a10g", "visibility": "public"}
    assert hub.commits == 1 and hub.files == {**staged, ".gitattributes": hub.files[".gitattributes"]}
    assert staged["selfdebias/core/weights/local-scorer.safetensors"] in hub.blobs.values()
    assert TOKEN not in out + err and not any(TOKEN.encode() in file for file in staged.values())
    assert not re.search(r"\| +(torch|gradio)$", err, re.MULTILINE)


def test_a_paid_plan_gets_a_private_cpu_space(space, hub):
    hub.paid = True
    space("--push", NAME, "--hardware", "cpu", "--private")
    assert (hub.space["hardware"], hub.space["visibility"]) == ("cpu-basic", "private")


def test_cpu_on_a_free_plan_points_to_zerogpu(refusal, hub):
    assert "needs a paid plan. Use --hardware zerogpu" in refusal("--push", NAME, "--hardware", "cpu")
    assert hub.space is None


def test_pushing_again_removes_stale_modules_and_changes_hardware_only_when_asked(space, hub):
    earlier = {MANIFEST: b"", "selfdebias/gone.py": b"", "packages.txt": b"mine"}
    hub.add_space(earlier, hardware="t4-small", visibility="private")
    space("--push", NAME)
    assert "selfdebias/gone.py" not in hub.files and hub.files["packages.txt"] == b"mine"
    assert (hub.space["hardware"], hub.space["visibility"]) == ("t4-small", "private")
    space("--push", NAME, "--hardware", "zerogpu")
    assert hub.space["hardware"] == "zero-a10g"


def test_a_push_that_broke_off_can_be_repeated(space, refusal, hub):
    hub.faults["commit"] = hang_up
    assert "cannot be reached" in refusal("--push", NAME)
    hub.faults.clear()
    space("--push", NAME)
    assert "app.py" in hub.files


@pytest.mark.parametrize(
    ("existing", "cause"),
    [
        ({"files": {"app.py": b"mine"}}, "holds something else"),
        ({"sdk": "static"}, "holds something else"),
        ({"files": {MANIFEST: b""}}, "is public"),
    ],
)
def test_another_space_is_not_overwritten_nor_a_public_one_taken_for_private(refusal, hub, existing, cause):
    hub.add_space(**existing)
    assert cause in refusal("--push", NAME, "--private", "--hardware", "cpu")
    assert [request.path for request in hub.received] == [f"/api/spaces/{NAME}"]


@pytest.mark.parametrize(
    ("call", "fault", "cause"),
    [
        ("create", reply(402, {"error": "Too many ZeroGPU Spaces"}), "(402: Too many ZeroGPU Spaces)"),
        ("create", reply(403, {"error": f"{TOKEN} has no rights"}), "(403: [token] has no rights)"),
        ("commit", reply(500, {"error": "x" * 285 + TOKEN}), "answered 500"),
        ("store", reply(403), "(403: Forbidden)"),
        ("info", reply(body="<html>Log in to this network</html>"), "Cannot upload"),
    ],
)
def test_what_the_hub_refuses_is_one_line_without_the_token(refusal, hub, call, fault, cause):
    hub.faults[call] = fault
    line = refusal("--push", NAME)
    assert cause in line and "hf_" not in line and hub.commits == 0


@pytest.mark.parametrize(
    ("token", "cause"),
    [("", "no Hugging Face token"), ("hf_wrongToken7Qx", "does not accept"), ("hf_\x01Token7Qx", "a character")],
)
def test_a_missing_or_wrong_token_says_how_to_log_in(refusal, monkeypatch, token, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    line = refusal("--push", NAME)
    assert cause in line and "hf auth login" in line


def test_without_a_connection_the_folder_is_still_staged(refusal, folder, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "cannot be reached" in refusal("--push", NAME)
    assert (folder / "app.py").is_file()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal("--push", NAME)
