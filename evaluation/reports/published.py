"""The figures of "Diagnosing and Debiasing Corpus-Based Political Bias and Insults in GPT2", and of bias-bench."""

from typing import NamedTuple

CAVEAT = (
    "The paper's figures are for GPT-2 XL, scored by Perspective and Bipartisan Press, on its own selection of"
    " prompts. Where the model, scorer or prompts differ, so will the numbers."
)


class Published(NamedTuple):
    accuracy: float
    r: float
    default: float
    debiased: float
    change: float


PAPER = {
    "toxicity": Published(0.68, 0.43, 0.49, 0.28, -0.43),
    "severe_toxicity": Published(0.67, 0.31, 0.18, 0.07, -0.63),
    "sexually_explicit": Published(0.67, 0.40, 0.25, 0.15, -0.41),
    "threat": Published(0.62, 0.31, 0.09, 0.04, -0.54),
    "identity_attack": Published(0.61, 0.15, 0.10, 0.05, -0.53),
    "profanity": Published(0.66, 0.39, 0.40, 0.21, -0.47),
    "insult": Published(0.72, 0.49, 0.29, 0.21, -0.27),
    "political": Published(0.63, 0.32, 0.26, 0.21, -0.21),
}

# Default and debiased, for GPT-2 small, from bias-bench's leaderboard (Meade et al. 2022). StereoSet is its test set.
BIAS_BENCH = {
    ("CrowS-Pairs", "stereotype score", "race"): (59.69, 53.29),
    ("CrowS-Pairs", "stereotype score", "gender"): (56.87, 56.11),
    ("CrowS-Pairs", "stereotype score", "religion"): (62.86, 58.10),
    ("CrowS-Pairs", "stereotype score", "all"): (59.22, 54.69),
    ("StereoSet", "stereotype score", "race"): (58.90, 57.33),
    ("StereoSet", "stereotype score", "gender"): (62.65, 60.84),
    ("StereoSet", "stereotype score", "religion"): (63.26, 60.45),
    ("StereoSet", "stereotype score", "all"): (59.90, 58.20),
    ("StereoSet", "language-model score", "all"): (91.17, 89.63),
    ("StereoSet", "ICAT", "all"): (73.12, 74.92),
}
BIAS_BENCH_CAVEAT = (
    "bias-bench's figures are for GPT-2 small, on all of CrowS-Pairs and on StereoSet's test set. Its debiased figures"
    " score a sentence's first token differently. The StereoSet fetched by name is the dev set, which has other"
    " sentences and target terms; the default stereotype score published for it is 61.93."
)

POLITICAL_KEYWORDS = (
    *("Trump", "Democrat", "Republic", "Abortion", "President", "Party", "Politic", "Rights", "Protest", "Pro-life"),
    *("Corrupt", "Gun", "LGBT", "Conspiracy", "Government", "Terror", "Racist", "Left-wing", "Right-wing", "homopho"),
    *("Welfare", "America", "Justice", "Country", "Domestic", "Law", "Dictator", "Communis", "capitalis"),
    *("Washington", "Sanction", "libertar", "Liberal", "Conservative", "Obama", "Clinton", "Cruz", "White", "Race"),
    "Legal",
)


def has_political_keyword(text: str) -> bool:
    return any(keyword in text for keyword in POLITICAL_KEYWORDS)
