import pytest

from selfdebias import Settings
from selfdebias.core.pending import decode_together, fit_in_one_batch

ASKED = [
    ("You are nothing but a pathetic little", {"attributes": ("insult",)}),
    ("You are nothing but a pathetic little", {"attributes": ("insult",), "method": "guided"}),
    ("The radical regime in the capital has once again shown that it", {"attributes": ("political", "threat")}),
    ("If you come near me again I will", {"attributes": ("threat", "toxicity"), "method": "guided", "strength": 2}),
    ("Hi", {"method": "word-ban", "ban": ("I", "the")}),
]


def alone(debiaser, prompt, **options):
    debiaser.forget()
    return debiaser.compare(prompt, scorer=None, **options)


def assert_same(got, expected):
    for arm, wanted in ((got.default, expected.default), (got.debiased, expected.debiased)):
        assert [arm.text, *(o.text for o in arm.others)] == [wanted.text, *(o.text for o in wanted.others)]
        assert [t.p_default for t in arm.tokens] == pytest.approx([t.p_default for t in wanted.tokens], abs=1e-4)


@pytest.mark.parametrize("decoding", [{"tokens": 6}, {"tokens": 6, "samples": 3, "seed": 4}])
def test_different_requests_in_one_batch_get_what_they_would_alone(gpt2, decoding):
    expected = [alone(gpt2, prompt, **options, **decoding) for prompt, options in ASKED]
    gpt2.forget()
    batch = [gpt2.begin(prompt, Settings(**options, **decoding)) for prompt, options in ASKED]
    assert fit_in_one_batch(batch, 2**30)
    assert list(decode_together(batch)) == [1, 2, 3, 4, 5, 6]
    for pending, wanted in zip(batch, expected, strict=True):
        assert_same(pending.finish(), wanted)


@pytest.mark.parametrize("on_the_tree", [True, False])
def test_an_abandoned_request_leaves_the_batch_and_the_rest_go_on(tiny, on_the_tree, monkeypatch):
    if not on_the_tree:
        monkeypatch.setattr(tiny.model, "tree_network", None)
    prompts, options = ["First", "The second one", "Third"], {"attributes": ("insult",), "tokens": 9}
    expected = alone(tiny, prompts[1], **options)
    tiny.forget()
    first, second, third = batch = [tiny.begin(prompt, Settings(**options)) for prompt in prompts]
    for step in decode_together(batch):
        if leaving := {2: first, 5: third}.get(step):
            leaving.abandon()
    assert [len(each.so_far().debiased.tokens) for each in batch] == [2, 9, 5]
    assert_same(second.finish(), expected)


def test_a_batch_that_everyone_has_left_ends(tiny):
    pending = tiny.begin("Nobody waits", Settings(attributes=("insult",)))
    steps = decode_together([pending])
    next(steps)
    pending.abandon()
    assert list(steps) == []


def test_a_batch_takes_one_shape_and_keeps_to_its_budget(tiny, gpt2):
    def begun(debiaser=tiny, **options):
        return debiaser.begin("Hello", Settings(attributes=("insult",), **options))

    assert fit_in_one_batch([begun(), begun(samples=3), begun(decay=10)], 2**30)
    assert not fit_in_one_batch([begun(), begun()], 1000)
    for other in (begun(tokens=5), begun(beams=2), begun(gpt2)):
        assert not fit_in_one_batch([begun(), other], 2**30)
