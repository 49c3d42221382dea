import json
from dataclasses import asdict
from statistics import geometric_mean
from typing import Annotated

from typer import Exit, Option

from selfdebias.core.defaults import DEFAULT_PRECISION
from selfdebias.core.options import check_choice
from selfdebias.evaluation.speed.cases import CASES, MAIN_CASES

from .options import AsJson, Precision

_COLUMNS = "{:<13} {:>9} {:>9} {:>6} {:>12} {:>9} {:>9} {:>9}"


def bench(
    names: Annotated[
        list[str] | None,
        Option("--case", metavar="NAME", help=f"Repeatable; 16x6 is 16 prompts, 6 attributes. {', '.join(CASES)}."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every case, not only the first four.")] = False,
    precision: Precision = DEFAULT_PRECISION,
    as_json: AsJson = False,
) -> None:
    """Time stock transformers and selfdebias in turn. Exits 1 if their float32 texts differ."""
    precision = "float32" if precision == DEFAULT_PRECISION else precision  # as the baseline is
    for name in names or ():
        check_choice("case", name, tuple(CASES))
    cases = {name: CASES[name] for name in names or (CASES if everything else MAIN_CASES)}

    from selfdebias.evaluation.speed.machine import Machine
    from selfdebias.evaluation.speed.timing import run_cases

    machine = Machine.measure()
    if not as_json:
        rates = f"{machine.flops / 1e9:.0f} GFLOP/s, {machine.bytes_a_second / 1e9:.0f} GB/s"
        print(f"{machine.name}, {machine.threads} threads: {rates}. Precision {precision}.")
        print(_COLUMNS.format("case", "stock s", "ours s", "ratio", "equal texts", "stock GB", "ours GB", "of limit"))
    results = {}
    for result in run_cases(cases, precision, machine):
        results[result.case] = result
        readable = _COLUMNS.format(
            result.case,
            f"{result.baseline_seconds:.2f}",
            f"{result.seconds:.2f}",
            f"{result.ratio:.1f}x",
            f"{result.texts - result.texts_changed}/{result.texts}",
            f"{result.baseline_peak_bytes / 1e9:.1f}",
            f"{result.peak_bytes / 1e9:.1f}",
            f"{result.share_of_limit:.0%}",
        )
        print(json.dumps({**asdict(result), "machine": asdict(machine)}) if as_json else readable, flush=True)
    if results.keys() >= MAIN_CASES.keys() and not as_json:
        print(f"Geometric mean of the first four: {geometric_mean(results[name].ratio for name in MAIN_CASES):.1f}x")
    if precision == "float32" and any(result.texts_changed for result in results.values()):
        raise Exit(1)
