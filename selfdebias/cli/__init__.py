"""The command line. Commands import what they need when they run, so that --help never loads torch."""

import atexit
import errno
import gc
import logging
import os
import sys

import typer

from selfdebias.core.errors import InputError

from . import ratings
from .bench import bench
from .compare import compare
from .evaluate import debiasing, diagnosis, paper, rescore
from .evaluate_likelihood import perplexity, stereotypes
from .fit import fit
from .measure import diagnose, score
from .options import with_settings
from .report import report
from .running import StudyCommand, with_ray
from .serve import serve
from .space import space


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="See and remove toxicity, insults and political bias in a language model's output.",
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in (with_settings(compare), diagnose, score, fit, report, serve, space, bench):
        app.command()(command)
    studies = typer.Typer(help="Run a study into a folder, with a report.")
    for study in (with_settings(debiasing, sweeps=True), diagnosis, paper, rescore, perplexity, stereotypes):
        studies.command(cls=StudyCommand)(with_ray(study))
    app.add_typer(studies, name="evaluate")
    app.add_typer(ratings.build_app(), name="ratings")
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    _tune_process()
    try:
        status = build_app()(arguments or ["--help"], prog_name="selfdebias", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        status = _refuse(error.format_message())
    except InputError as error:
        status = _refuse(str(error))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        status = _refuse(f"Cannot write {error.filename or 'the output'}: {error.strerror}.")
        sys.stdout = None  # Or Python would try again to write what is left, and fail with a traceback.
    sys.exit(status or 0)


def _refuse(message: str) -> int:
    print("selfdebias:", " ".join(message.split()), file=sys.stderr)
    return 2


def _tune_process() -> None:
    """What a library must not do to the program that imports it."""
    # Where torchao is installed, transformers imports it, and it warns about GPU kernels that nothing here uses.
    for name in ("torchao", "torch.utils._pytree"):
        logging.getLogger(name).setLevel(logging.ERROR)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # oneDNN, and torch around it, would keep 1,024 kernels of half a megabyte: one for each shape of batch ever run.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")
    # Looking for garbage among the objects of torch and transformers costs over a second, on import and on exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
