import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from selfdebias.cli import main

ROOT = Path(__file__).parents[1]


def run(capsys, *arguments):
    """(status, stdout, stderr) of the command line, in this process."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return (stopped.value.code, *capsys.readouterr())


def run_json(capsys, *arguments):
    status, out, err = run(capsys, *arguments, "--json")
    assert status == 0, err
    return [json.loads(line) for line in out.splitlines()]


def start(*arguments, python=(), **environment):
    """The command line in a process of its own."""
    command = [sys.executable, *python, "-m", "selfdebias", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=ROOT, env={**os.environ, **environment}, **pipes)
