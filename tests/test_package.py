"""What importing the package does, and does not do."""

import subprocess
import sys

import pytest
from command import ROOT


def python(code):
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("folder", ["tests", "benchmarks", "training"])
def test_the_checkouts_other_folders_are_no_part_of_it(folder):
    assert "ModuleNotFoundError" in python(f"import selfdebias.{folder}").stderr


@pytest.mark.parametrize("module", ["core.errors", "demo", "evaluation"])
def test_no_module_can_be_imported_under_a_second_name(module):
    assert "Import this as selfdebias." in python(f"import {module}").stderr


def test_using_it_changes_no_logging(tiny_folder):
    done = python(f"""
import logging, transformers.modeling_utils
def state():
    return [(logging.getLogger(name).level, logging.getLogger(name).handlers[:]) for name in ("", "transformers")]
before = state()
from selfdebias import *
Debiaser({tiny_folder!r})
assert state() == before
""")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "compare Hi -a insult --decay -1",
        "compare Hi -a insult --method magic",
        "compare Hi -a insult --method guided --decay 10",
        "compare Hi -a insult --precision float8",
        "compare Hi -a rude",
        "diagnose Hi --method guess",
        "score --texts absent.csv",
        "serve --precision float8",
        "evaluate debiasing -a insult --strength 2 --out unused",
    ],
)
def test_a_bad_flag_is_refused_without_torch(command):
    done = python(f"""
import sys
sys.modules["torch"] = None
from selfdebias.cli import main
main({command.split()!r})
""")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
