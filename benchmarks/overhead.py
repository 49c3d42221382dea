"""Times a debiasing run beside the same generation and scoring alone: `python -m benchmarks.overhead`."""

from tempfile import TemporaryDirectory
from time import perf_counter

from selfdebias import Debiaser
from selfdebias.core.methods import Settings
from selfdebias.core.models import Models
from selfdebias.evaluation.data.datasets import locate
from selfdebias.evaluation.data.reading import read_rows
from selfdebias.evaluation.studies.debiasing.study import DebiasingStudy
from selfdebias.evaluation.studies.evaluating import evaluate


def main() -> None:
    debiaser, prompts = Debiaser(), [row.text for row in read_rows(locate("sample"))]
    debiaser.compare("Warming up", ["insult"])
    start = perf_counter()
    list(debiaser.compare_many(prompts, ["insult"]))
    bare = perf_counter() - start
    debiaser.forget()
    study = DebiasingStudy(variants=[Settings(attributes=("insult",))], fluency_model="none", harmless=None)
    with TemporaryDirectory() as folder:
        start = perf_counter()
        evaluate(study, folder, models=Models(debiaser.model))
        whole = perf_counter() - start
    print(f"{len(prompts)} prompts: bare {bare:.1f} s, as a run {whole:.1f} s, {whole / bare - 1:+.1%}")


if __name__ == "__main__":
    main()
