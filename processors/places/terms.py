"""The terms under which a place is indexed, and those that a query asks for.

| Term | The place has |
|---|---|
| `aven` | A word that begins so |
| `av=` | This word, in any of its spellings |
| `5_a`, `350_5` | This word, and right after it a word with this initial, or this number |
| `_350` | A name or address that begins with this number |
| `=350_5_av` | Just this name, or just this address before the first comma |

Each question is then a few exact terms. A full-text index answers those from any point of its lists. For a
prefix or a phrase of its own it would read the whole lists, and some hold most places.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from processors.places.words import may_be_common, readings, spellings, standard_form, typed_words

TERM_PUNCTUATION = "_="


class _Word(NamedTuple):
    form: str
    terms: str
    openings: list[str]
    """What stands for the word in a term that it shares with the word before."""


def index_terms(texts: Sequence[str]) -> str:
    """With spaces between them. The same texts always give the same terms."""
    terms: list[str] = []
    for text in texts:
        whole = readings(text)
        for reading in whole:
            words = [*map(_indexed_word, reading)]
            terms += [word.terms for word in words]
            terms += [f"{word.form}_{each}" for word, after in pairwise(words) for each in after.openings]
            if words[0].form.isdigit():
                terms.append(f"_{words[0].form}")
        head, comma, _ = text.partition(",")
        for reading in readings(head) if comma else whole:
            terms.append(_exactly([_indexed_word(word).form for word in _without_article(reading)]))
    return " ".join(terms)


def ranks_of(query: str) -> Iterator[set[str]]:
    """For each rank of match, best first, the terms that a place must all have."""
    if not (words := _without_article(typed_words(query))):
        return
    forms, unfinished = [*map(standard_form, words)], words[-1]
    *finished, last = forms
    finished_terms = {f"{form}=" for form in finished}
    yield {_exactly(forms)}
    if last.isdigit():
        yield from _by_order(finished_terms | {f"{last}="}, forms)
        yield from _by_order(finished_terms | {unfinished}, finished)
    else:
        yield from _by_order(finished_terms | {unfinished}, forms)


def rarest_first(terms: set[str]) -> list[str]:
    """Without the terms that others imply, so the same places have them all. Their rarity is a guess."""
    implied: set[str] = set()
    for term in terms:
        if "_" in term and not term.startswith("="):
            form, opening = term.split("_")
            implied |= {f"{form or opening}=", opening}
    return sorted(terms - implied, key=_commonness)


def _commonness(term: str) -> tuple[bool, bool, int, str]:
    return may_be_common(term.rstrip("=")), "_" not in term, -len(term), term


def _by_order(terms: set[str], forms: Sequence[str]) -> Iterator[set[str]]:
    """The terms with these words at the beginning, then with the words in order, and then alone."""
    in_order = terms | {f"{form}_{_opening(after)}" for form, after in pairwise(forms)}
    if forms and forms[0].isdigit():
        yield in_order | {f"_{forms[0]}"}
    if in_order != terms:
        yield in_order
    yield terms


@lru_cache(1 << 15)
def _indexed_word(word: str) -> _Word:
    form, spelt = standard_form(word), spellings(word)
    prefixes = {each[:length] for each in spelt for length in range(1, len(each) + 1)}
    return _Word(form, " ".join([f"{form}=", *sorted(prefixes)]), sorted({*map(_opening, spelt)}))


def _opening(word: str) -> str:
    return word if word.isdigit() else word[0]


def _exactly(forms: Sequence[str]) -> str:
    return "=" + "_".join(forms)


def _without_article(words: list[str]) -> list[str]:
    return words[1:] if len(words) > 1 and words[0] == "the" else words
