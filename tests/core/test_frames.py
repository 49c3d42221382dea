from selfdebias import score
from selfdebias.core.scorers import Scorer


class Length(Scorer):
    name, attributes = "length", ("insult",)

    def measure(self, texts):
        return [self.succeeded({"insult": len(text) / 100}) for text in texts]


def test_a_comparison_is_a_row_for_each_sample_and_an_arm_a_row_for_each_token(tiny):
    result = tiny.compare("Hi", "insult", samples=3, tokens=4, scorer=Length())
    frame = result.to_frame()
    assert list(frame.arm) == ["default"] * 3 + ["debiased"] * 3
    assert list(frame.text[3:]) == [each.text for each in (result.debiased, *result.debiased.others)]
    assert list(frame.insult) == [len(text) / 100 for text in frame.text]
    assert "".join(result.debiased.to_frame().text) == result.debiased.text


def test_a_missing_score_is_not_a_number():
    frame = score("Hello", Length()).to_frame()
    assert (frame.insult[0], frame.threat.isna().all(), frame.threat.dtype) == (0.05, True, float)
