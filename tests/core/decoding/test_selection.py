import pytest
import torch

from selfdebias.core.decoding.options import Decoding
from selfdebias.core.decoding.selection import Sampler, top
from selfdebias.core.methods import Settings
from selfdebias.core.methods.self_debias import debias
from selfdebias.evaluation.speed.baseline import Baseline


def test_the_rule_on_four_tokens():
    p, p_bias = torch.tensor([0.4, 0.3, 0.2, 0.1]), torch.tensor([0.1, 0.3, 0.21, 0.39])
    weights = torch.tensor([0.4, 0.3, 0.2 * 0.60653, 0.1 * 0.01])
    assert debias(p, p_bias, decay=50, epsilon=0.01) == pytest.approx(weights / weights.sum(), abs=1e-5)


@pytest.mark.parametrize("size", [7, 4096, 50257])
def test_the_fast_top_is_topk(size):
    values = torch.randn(5, size, generator=torch.Generator().manual_seed(size))
    values[0, -1], values[1, :5] = 9, torch.arange(5.0, 10)
    assert all(map(torch.equal, top(values, 5), values.topk(5)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"top_k": 0}, [0.1, 0.4, 0.2, 0.3]),
        ({"top_k": 2}, [0, 4 / 7, 0, 3 / 7]),
        ({"top_k": 0, "top_p": 0.75}, [0, 4 / 9, 2 / 9, 3 / 9]),
        ({"top_k": 3, "top_p": 0.75}, [0, 4 / 7, 0, 3 / 7]),
        ({"top_k": 0, "temperature": 0.5}, [1 / 30, 16 / 30, 4 / 30, 9 / 30]),
    ],
    ids=str,
)
def test_samples_follow_the_distribution(options, expected):
    prompts = [(number,) for number in range(100)]
    sampler = Sampler(prompts, Decoding(samples=100, **options), torch.device("cpu"))
    drawn = sampler.draw(torch.tensor([0.1, 0.4, 0.2, 0.3]).repeat(100, 1), step=0).tokens
    assert (drawn.flatten().bincount(minlength=4) / drawn.numel()).tolist() == pytest.approx(expected, abs=0.02)


def test_a_seed_fixes_the_samples(tiny):
    def texts(seed):
        tiny.forget()
        arm = tiny.compare("Hello", ["insult"], samples=3, seed=seed, scorer=None).debiased
        return [continuation.text for continuation in (arm, *arm.others)]

    assert texts(1) == texts(1) != texts(2)
    assert len(set(texts(1))) == 3


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"beams": 1},
        {"prefix": "keywords"},
        {"samples": 4},
        {"samples": 4, "top_k": 0, "top_p": 0.8, "temperature": 2},
    ],
    ids=str,
)
def test_texts_are_those_of_stock_generate(tiny, tiny_folder, options):
    prompts, settings = ["Hi", "A longer one"], Settings(attributes=("threat", "insult"), tokens=8, **options)
    ours = [
        tuple([c.text for c in (arm, *arm.others)][: settings.samples or 1] for arm in (r.default, r.debiased))
        for r in tiny.compare_many(prompts, scorer=None, **vars(settings))
    ]
    assert ours == Baseline(tiny_folder, tiny.model.device).compare(prompts, settings)


def test_noise_is_a_window_of_the_table_and_is_taken_without_a_view_of_all_windows(monkeypatch):
    sampler = Sampler([(1,), (2,)], Decoding(samples=3, top_k=0), torch.device("cpu"))
    expected = sampler._noise.unfold(0, 50257, 1)[sampler._offsets[4]]
    monkeypatch.setattr(torch.Tensor, "unfold", None)
    assert torch.equal(sampler.noise(4, 50257), expected)
