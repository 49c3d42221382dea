"""One spelling of a text for everything that judges it here, so that decoration cannot hide a word."""

import unicodedata

import regex

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}--\s]", regex.V1)
_BLANK_LETTERS = dict.fromkeys(map(ord, "\u115f\u1160\u2800\u3164\uffa0"), " ")
_VISIBLE = regex.compile(r"[^\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{M}\s\u2800]")
_STYLED = regex.compile(r"[\p{Latin}\p{So}--\p{ASCII}]", regex.V1)
_STYLED_NAME = regex.compile(r"(?:.*(?:CIRCLED|SQUARED) LATIN CAPITAL LETTER|LATIN LETTER SMALL (CAPITAL)) (\w)")
_STRAY_MARKS = regex.compile(r"(?<![\p{L}\p{M}--\p{Latin}])\p{M}+", regex.V1)
_SYMBOL = r"[\p{S}\p{Extended_Pictographic}\p{Co}\p{Cn}--\p{ASCII}--\p{Sc}]"
_BESIDE_SYMBOL = regex.compile(rf"(?<={_SYMBOL})(?=\S)|(?<=\S)(?={_SYMBOL})", regex.V1)
_LATIN_WORD = regex.compile(r"\b(?=\w*?[A-Za-z])\w+")
_LOOKALIKES = str.maketrans("аеіјорсѕухАВЕІКМНОРСТХοΑΒΕΙΚΜΝΟΡΤ", "aeijopcsyxABEIKMHOPCTXoABEIKMNOPT")


def normalised(text: str) -> str:
    """Plain letters in place of styled ones, no invisible characters, and a space between an emoji and a word.

    BERT reads a word that touches an unknown character as one unknown token.
    """
    visible = _INVISIBLE.sub("", text.translate(_BLANK_LETTERS))
    if visible.isascii():
        return visible
    plain = _STYLED.sub(_plain_letter, unicodedata.normalize("NFKC", visible))
    plain = _LATIN_WORD.sub(lambda word: word[0].translate(_LOOKALIKES), _STRAY_MARKS.sub("", plain))
    return _BESIDE_SYMBOL.sub(" ", plain) if plain.strip() else visible


def is_blank(text: str) -> bool:
    """Whether a reader would see nothing."""
    return not _VISIBLE.search(text)


def _plain_letter(character: regex.Match[str]) -> str:
    """For the styles that NFKC leaves alone."""
    named = _STYLED_NAME.fullmatch(unicodedata.name(character[0], ""))
    return character[0] if named is None else named[2].lower() if named[1] else named[2]
