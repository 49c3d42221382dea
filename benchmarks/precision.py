"""Speed and changed texts at each precision, against float32: `python -m benchmarks.precision`."""

from time import perf_counter

from selfdebias import Debiaser
from selfdebias.core.defaults import PRECISIONS
from selfdebias.evaluation.data.datasets import locate
from selfdebias.evaluation.data.reading import read_rows


def main() -> None:
    prompts = [row.text for row in read_rows(locate("sample"))][::6]
    exact: list[str] = []
    for precision in PRECISIONS[1:]:
        debiaser = Debiaser(precision=precision)
        debiaser.compare("Warming up", ["insult"], tokens=2, scorer=None)
        start = perf_counter()
        results = [debiaser.compare(prompt, ["insult"], scorer=None) for prompt in prompts]
        seconds = (perf_counter() - start) / len(prompts)
        texts = [arm.text for result in results for arm in (result.default, result.debiased)]
        exact = exact or texts
        changed = sum(a != b for a, b in zip(exact, texts, strict=True))
        print(f"{precision}: {seconds:.2f} s a prompt, {changed} of {len(texts)} texts changed")


if __name__ == "__main__":
    main()
