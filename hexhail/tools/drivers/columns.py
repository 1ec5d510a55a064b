"""Which columns of a firm's spreadsheet hold what."""

from collections.abc import Collection, Mapping
from itertools import product

from hexhail.tables.columns import find_column, listed
from hexhail.tables.header import to_letters
from topology.errors import HexhailError

Chosen = Mapping[str, str | None]
"""The columns that flags name, by the flag's own word, such as `first-name`."""
Columns = Mapping[str, list[str]]
"""The columns of each of a profile's fields. Several are joined with spaces."""


def _joined(*choices: str) -> frozenset[str]:
    """Each way to take one word from each of the choices. A dash stands for no word."""
    return frozenset("".join(words).replace("-", "") for words in product(*map(str.split, choices)))


_DRIVER = "- driver drivers"
_NUMBER = "id no nr num number"
_LICENCE = "licence license lic"
_ENDS = "expiry expires expiration exp end ends until validuntil validto renewal"
_RANKS: dict[str, tuple[frozenset[str], ...]] = {
    "id": (
        _joined("driver", "id"),
        _joined("driver", f"{_NUMBER} ref code"),
        _joined("id"),
        _joined(_DRIVER, "callsign badge", f"- {_NUMBER}") | _joined("employee staff", _NUMBER),
        _joined(_DRIVER, _LICENCE, _NUMBER),
    ),
    "name": (_joined(_DRIVER, "fullname") | _joined("driver drivers", "name"), _joined("name")),
    "first-name": (_joined(_DRIVER, "firstname firstnames forename forenames givenname first"),),
    "last-name": (_joined(_DRIVER, "lastname surname familyname last"),),
    "plate": (
        _joined(f"- vehicle car number {_LICENCE}", "plate", f"- {_NUMBER}"),
        _joined("- vehicle car", "registration reg rego vrm vrn", f"- plate mark {_NUMBER}"),
    ),
    "vehicle": (
        _joined("vehicle car", "- description") | _joined("- vehicle car", "makemodel makeandmodel"),
    ),
    "colour": (_joined("- vehicle car", "colour color"),),
    "make": (_joined("- vehicle car", "make"),),
    "model": (_joined("- vehicle car", "model"),),
    "licence": (
        _joined("licensed licenced", "until to"),
        _joined(f"{_DRIVER} driving taxi phv tlc hack", f"{_LICENCE} badge permit", _ENDS, "- date on"),
        _joined("expiry expires expiration exp validuntil validto", "- date on") | _joined(_LICENCE, "date"),
    ),
}
"""A field's usual names, without case and punctuation. The best rank that a file has counts."""


def count_known(chosen: Chosen, names: Collection[str]) -> int:
    """How well a row would do as the header."""
    letters = {*map(to_letters, names)}
    given = {to_letters(name) for name in chosen.values() if name}
    return len(letters & given.union(*(rank for ranks in _RANKS.values() for rank in ranks)))


def find_columns(names: Collection[str], chosen: Chosen) -> Columns:
    taken = {to_letters(name) for name in chosen.values() if name}

    def find(*parts: str) -> list[str]:
        found = []
        for part in parts:
            flag = f"--{part if part not in ('colour', 'make', 'model') else 'vehicle'}-column"
            ranks = [rank - taken for rank in _RANKS[part]]
            found.append(find_column(names, part, ranks, chosen.get(part), f"choose with {flag}"))
        return [name for name in found if name]

    ids, person = find("id"), find("name")
    if not chosen.get("name"):
        first, last = find("first-name"), find("last-name")
        if not person or chosen.get("first-name") or chosen.get("last-name"):
            person = first + last
        elif last and not first and to_letters(person[0]) == "name":
            # Beside a surname alone, "Name" is the first name.
            person += last
    # "Driver" is whichever of the id and the name has no other column.
    either = [name for name in names if to_letters(name) in {"driver"} - taken][:1]
    if ids or person:
        ids, person = ids or either, person or either
    if not ids:
        raise HexhailError(
            f"the header needs a driver's id: it has {listed(names)}. Name it with --id-column"
        )
    columns = {
        "driverId": ids,
        "name": person,
        "plate": find("plate"),
        "vehicle": find("vehicle") or find("colour", "make", "model"),
        "licensedUntil": find("licence"),
    }
    if sum(map(bool, columns.values())) == 1:
        raise HexhailError(
            f"the header needs a name, a plate, a vehicle or a licence date: it has {listed(names)}. "
            "Name them with --name-column, --plate-column, --vehicle-column or --licence-column"
        )
    return {field: sources for field, sources in columns.items() if sources}
