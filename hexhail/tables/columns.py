"""Finds the column that holds a field, by the name that the user gave or by its usual names."""

from collections.abc import Collection, Iterable, Mapping

from hexhail.tables.header import to_letters
from topology.errors import HexhailError

_MOST_NAMES_SHOWN = 30


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"{name!r:.30}" for name in list(names)[:_MOST_NAMES_SHOWN])


def find_column(
    names: Collection[str],
    field: str,
    ranks: Iterable[Collection[str]],
    given: str | None,
    remedy: str = "rename one",
) -> str | None:
    """`ranks` has the usual names as letters, best first. Two columns of one rank are refused."""
    ranks = [[to_letters(given)]] if given else ranks
    found = next(filter(None, ([name for name in names if to_letters(name) in rank] for rank in ranks)), [])
    if given and given in found:
        return given
    # An exporter marks its own fields, as in @id, and repeats some of them.
    found = [name for name in found if name[:1].isalnum()] or found
    if len(found) > 1:
        raise HexhailError(f"both {found[0]!r} and {found[1]!r} could be the {field}: {remedy}")
    if given and not found:
        raise HexhailError(f"there is no column {given!r}, only {listed(names)}")
    return found[0] if found else None


def what_was_taken(sources: Mapping[str, str], unused: list[str]) -> str:
    used = ", ".join(f"{field} from {source}" for field, source in sources.items())
    return f"Took {used}" + (f"; not {', '.join(unused[:_MOST_NAMES_SHOWN])}" if unused else "")
