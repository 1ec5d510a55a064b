"""Figures as text, and tables for a terminal."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from hexhail.terminal.printable import printable
from hexhail.warehouse.report.figures import CityFigures, Table


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def shown(value: object) -> str:
    """A `Decimal` is an amount, and already has its currency's decimals."""
    if is_number(value):
        return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
    return "" if value is None else printable(str(value))


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=200)


def print_table(table: Table, to_text: Callable[[object], str] = shown) -> None:
    columns = [
        Column(
            Text(printable(name)),
            justify="right" if any(is_number(row[at]) for row in table.rows) else "left",
            overflow="fold",
        )
        for at, name in enumerate(table.columns)
    ]
    drawn = RichTable(*columns, box=box.SIMPLE_HEAD, safe_box=True)
    for row in table.rows:
        drawn.add_row(*(Text(printable(to_text(value))) for value in row))
    _console().print(Text(table.title, "bold"), drawn)
    if table.note:
        _console().print(Text(f"{table.note}\n"))


def print_report(cities: Sequence[CityFigures]) -> None:
    for figures in cities:
        known = {name: value for name, value in figures.summary.items() if value is not None}
        print_table(Table(figures.city, [*known], [tuple(known.values())]))
        for note in figures.notes:
            _console().print(Text(printable(note)))
        for table in figures.tables.values():
            if table.rows:
                print_table(table)
