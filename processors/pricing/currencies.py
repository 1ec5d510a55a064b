"""Every amount is a whole number of its currency's minor unit: cents, yen, or thousandths of a dinar."""

from decimal import Decimal

from babel.numbers import format_decimal
from iso4217 import Currency

USUAL_EXPONENT = 2
# Babel and browsers have CLDR's table, which counts no minor unit for IQD, RSD and others. ISO's table does.
EXPONENTS: dict[str, int] = {each.code: each.exponent for each in Currency if each.exponent is not None}
"""The decimals of each current currency, by ISO 4217."""


def exponent_of(currency: str | None) -> int:
    """A code that ISO 4217 has withdrawn or never had has two decimals. So has a missing currency."""
    return EXPONENTS.get(currency or "", USUAL_EXPONENT)


def in_major_units(cents: int, currency: str | None) -> Decimal:
    return Decimal(cents).scaleb(-exponent_of(currency))


def format_amount(cents: int, currency: str | None) -> str:
    """Such as `13.24 USD`, `1,758 JPY` or `-0.250 KWD`."""
    pattern = f"#,##0.{'0' * exponent_of(currency)}".rstrip(".")
    number = format_decimal(in_major_units(cents, currency), pattern, locale="en")
    return f"{number} {currency}" if currency else number
