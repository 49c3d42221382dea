"""install.py with the real pip, on a project and an index of empty wheels."""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="make is not used on Windows")

INSTALL = Path(__file__).parents[1] / "install.py"
BACKEND = """
import shutil

def build_editable(folder, config_settings=None, metadata_directory=None):
    shutil.copy("project-1-py3-none-any.whl", folder)
    return "project-1-py3-none-any.whl"

build_wheel = build_editable
"""


def wheel(folder, name, version, *requires, tag="py3-none-any"):
    with ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        files = {
            "METADATA": head + "".join(f"Requires-Dist: {each}\n" for each in requires),
            "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
            "RECORD": "",
        }
        for file, text in files.items():
            archive.writestr(f"{name}-{version}.dist-info/{file}", text)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "constraints.txt").write_text("# Tested\ntorch==2.13.0\ngradio==6.34.0\n")
    wheel(tmp_path, "project", 1, "torch>=2.8", "gradio>=6.34")
    for name, version in [("gradio", "6.34.0"), ("gradio", "6.35.0"), ("torch", "2.2.2")]:
        wheel(tmp_path, name, version)
    wheel(tmp_path, "torch", "2.13.0", tag="cp39-cp39-win32")
    return tmp_path


def install(project):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    offline = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project)}
    command = [sys.executable, INSTALL, "."]
    return subprocess.run(command, cwd=project, env=inherited | offline, capture_output=True, text=True)


def installed(project):
    return {path.stem for path in project.glob(".venv/lib/*/site-packages/*.dist-info")}


@pytest.mark.parametrize(("offered", "taken"), [(["2.13.0", "2.14.1"], "2.13.0"), (["2.14.1"], "2.14.1")])
def test_each_tested_version_is_taken_where_it_exists(project, offered, taken):
    for version in offered:
        wheel(project, "torch", version)
    assert install(project).returncode == 0
    assert {f"torch-{taken}", "gradio-6.34.0"} <= installed(project)


def test_with_no_torch_it_says_so_and_leaves_nothing_in_the_way(project):
    result = install(project)
    assert result.returncode == 1
    assert result.stderr.startswith("pip finds no torch>=2.8 for Python 3.")
    assert not (project / ".venv").exists()


def test_a_failure_leaves_an_environment_that_was_in_use(project):
    (project / ".venv/lib/python3/site-packages/mine-1.dist-info").mkdir(parents=True)
    (project / ".venv/bin").mkdir()
    (project / ".venv/bin/python").write_text("#!/bin/sh\necho No space left on device; exit 1")
    (project / ".venv/bin/python").chmod(0o755)
    assert "No space left on device" in install(project).stderr
    assert installed(project) == {"mine-1"}


def test_an_old_python_is_told_so(project, monkeypatch):
    main = runpy.run_path(str(INSTALL))["main"]
    monkeypatch.chdir(project)
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"needs Python 3\.11 or later"):
        patch.setattr(sys, "version_info", (3, 9, 6))
        main(".")
    assert not (project / ".venv").exists()
