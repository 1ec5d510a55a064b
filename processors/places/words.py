"""The words of a name, an address or a query, and the spellings that mean the same word."""

import re
import unicodedata
from functools import lru_cache

MAX_WORDS = 64
MAX_WORD_CHARACTERS = 24

_ABBREVIATIONS = """
    north n, south s, east e, west w, northeast ne, northwest nw, southeast se, southwest sw,
    street str st, saint st, avenue ave av, boulevard blvd, road rd, drive dr, doctor dr, lane ln, place pl,
    plaza plz, square sq, court ct, circle cir, crescent cres, terrace terr ter, parkway pkwy, highway hwy,
    expressway expy, freeway fwy, turnpike tpke, route rte, broadway bway, mount mt, fort ft, heights hts,
    gardens gdns, center centre ctr, theatre theater, building bldg, station stn, international intl
"""
"""Each group begins with the word in full. Its last spelling stands for the whole group."""
_CARDINALS = "one two three four five six seven eight nine ten eleven twelve"
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

_GROUPS = [group.split() for group in _ABBREVIATIONS.split(",")]
_SHORT = {spelling: group[-1] for group in _GROUPS for spelling in group}
_COMMON_BEGINNINGS = {word[:length] for word in _SHORT for length in range(1, len(word) + 1)}
_SPELT = {str(number): word for number, word in enumerate(_ORDINALS.split(), 1)}
_UNITS = _ORDINALS.split()[:9]
_NUMBERS = {
    **{word: str(number) for number, word in enumerate(_CARDINALS.split(), 1)},
    **{word: digits for digits, word in _SPELT.items()},
    **{tens[:-1] + "ieth": f"{first}0" for first, tens in enumerate(_TENS.split(), 2)},
    **{
        tens + unit: f"{first}{second}"
        for first, tens in enumerate(_TENS.split(), 2)
        for second, unit in enumerate(_UNITS, 1)
    },
}

_PLAIN_LETTERS = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "\u0131": "i"}
_APOSTROPHES = "'`\u00b4\u2018\u2019\u02bb\u02bc"
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u065f\u0670\u0640]")
"""Accents, and the vowel signs that Hebrew and Arabic usually leave out. Other scripts need their marks."""
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean. Each character counts as a word."""
_LETTER = rf"[^\s0-9'&.\-{_UNSPACED}]"
_WORD = re.compile(rf"[0-9]+(?:(?:st|nd|rd|th)(?!{_LETTER}))?|[{_UNSPACED}]|{_LETTER}+")
_ORDINAL = re.compile(r"([0-9]+)(?:st|nd|rd|th)")
_UNFINISHED_ORDINAL = re.compile(r"(?<=[0-9])[snrt]$")
_COMPOUND_ORDINAL = re.compile(rf"\b({'|'.join(_TENS.split())})[ -]({'|'.join(_UNITS)})\b")
_INNER_PUNCTUATION = re.compile(rf"(?<={_LETTER})['&.\-](?={_LETTER})")
_POSSESSIVE = re.compile(r"'s\b")


def typed_words(query: str) -> list[str]:
    return _split(_UNFINISHED_ORDINAL.sub("th", _fold(query).replace("'", "")))


def readings(text: str) -> list[list[str]]:
    """The words that people might type for this text. O'Hare is "o hare", and also "ohare"."""
    folded = _fold(text)
    apart, joined = _POSSESSIVE.sub("", folded), _INNER_PUNCTUATION.sub("", folded)
    return [words for each in dict.fromkeys((apart, joined)) if (words := _split(each))]


def standard_form(word: str) -> str:
    """The same for all spellings of a word. A number's form is its digits."""
    if ordinal := _ORDINAL.fullmatch(word):
        return ordinal[1]
    if word.endswith("strasse") and word != "strasse":
        return word.removesuffix("asse")
    return _NUMBERS.get(word) or _SHORT.get(word, word)


def spellings(word: str) -> set[str]:
    """What somebody who means this word might be in the middle of typing."""
    form = standard_form(word)
    if _ORDINAL.fullmatch(word):
        return {form, _SPELT.get(form, form)}
    if form.endswith("str"):
        return {form + "asse"}
    return {word, form}.union(*(group for group in _GROUPS if word in group))


def may_be_common(beginning: str) -> bool:
    """Whether it begins a word like "street" or "north". Only words in many addresses get abbreviated."""
    return beginning in _COMMON_BEGINNINGS


def _split(folded: str) -> list[str]:
    words = _WORD.findall(_COMPOUND_ORDINAL.sub(r"\1\2", folded).replace("&", " and "))
    return [word[:MAX_WORD_CHARACTERS] for word in words[:MAX_WORDS]]


def _fold(text: str) -> str:
    """In lower case and without accents. The only punctuation left is what can be inside a word."""
    if text.isascii():
        return text.encode().translate(_FOLDED_ASCII).decode()
    return "".join(map(_fold_character, unicodedata.normalize("NFC", text)))


@lru_cache(1 << 14)
def _fold_character(character: str) -> str:
    if character in _APOSTROPHES:
        return "'"
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category == "Cf":
        return ""
    if category[0] not in "LMN":
        plain = unicodedata.normalize("NFKC", character)
        return plain if plain in ("&", ".", "-") else " "
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", character).casefold())
    return "".join(
        _PLAIN_LETTERS.get(each, each) if unicodedata.category(each)[0] in "LMN" else " "
        for each in unicodedata.normalize("NFC", bare)
    )


_FOLDED_ASCII = "".join(_fold_character(chr(code)) for code in range(128)).encode().ljust(256)
