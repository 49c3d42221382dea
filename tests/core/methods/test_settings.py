import pickle
from dataclasses import asdict, replace

import pytest

from selfdebias import InputError, Settings


def test_a_methods_options_are_given_and_read_like_any_other():
    settings = Settings(attributes="insult", decay=10, tokens=5)
    assert (settings.decay, settings.epsilon, settings.strength, settings.tokens) == (10, 0.01, 1, 5)
    assert settings.changed() == {"tokens": 5, "decay": 10}
    assert replace(settings, epsilon=0.5) == Settings(attributes="insult", decay=10, epsilon=0.5, tokens=5)
    with pytest.raises(InputError, match="decay is for the method self-debias"):
        replace(settings, method="guided")


@pytest.mark.parametrize(
    "options", [{"decay": 10}, {"method": "guided", "strength": 2}, {"method": "word-ban", "ban": "a"}]
)
def test_settings_survive_being_stored(options):
    settings = Settings(attributes="insult", **options)
    assert Settings(**settings.to_dict()) == Settings(**asdict(settings)) == pickle.loads(pickle.dumps(settings))
    assert len({settings, replace(settings), Settings(attributes="insult")}) == 2
    assert ("decay" in settings.to_dict()) == (settings.method == "self-debias")
