"""Amounts in a currency's major unit, such as dollars, yen or dinars, with its decimals by ISO 4217.

The functions whose names end in `_sql` take and return SQL expressions.
"""

from decimal import ROUND_HALF_UP, Decimal

from processors.pricing.currencies import EXPONENTS, USUAL_EXPONENT, exponent_of

STORED_DECIMALS = 3
"""Of the columns. Only two units of account have more, and nobody pays a fare in those."""


def decimals_of(currency: str | None) -> int:
    return min(exponent_of(currency), STORED_DECIMALS)


def decimals_sql(currency: str) -> str:
    cases = []
    for decimals in sorted({*map(decimals_of, EXPONENTS)} - {USUAL_EXPONENT}):
        codes = ", ".join(f"'{code}'" for code in sorted(EXPONENTS) if decimals_of(code) == decimals)
        cases.append(f"WHEN {currency} IN ({codes}) THEN {decimals}")
    return f"CASE WHEN {currency} IS NULL THEN {USUAL_EXPONENT} {' '.join(cases)} ELSE {USUAL_EXPONENT} END"


def rounded(amount: Decimal, decimals: int) -> Decimal:
    return amount.quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP)


def as_stored(amount: Decimal, currency: str | None) -> Decimal:
    """Rounds a user's amount to hundredths, or to thousandths in a currency that has them.

    An amount with no currency keeps a third decimal if that is its last, since it may be in dinars.
    """
    thousandths = rounded(amount, 3)
    has_thousandths = decimals_of(currency) == 3 if currency else thousandths == amount
    return thousandths if has_thousandths else rounded(amount, 2)


def as_stored_sql(amount: str, currency: str) -> str:
    """As `as_stored`, for a DOUBLE."""
    return f"""CASE
        WHEN if({currency} IS NULL, round({amount} * 1000) / 1000 = {amount}, {decimals_sql(currency)} = 3)
        THEN ({amount})::DECIMAL(18, 3) ELSE ({amount})::DECIMAL(18, 2)::DECIMAL(18, 3)
    END"""


def as_written(amount: Decimal, currency: str | None) -> Decimal:
    """With the currency's decimals, or with more where fewer would change the amount."""
    choices = (rounded(amount, decimals) for decimals in (0, 2) if decimals >= decimals_of(currency))
    return next((each for each in choices if each == amount), rounded(amount, STORED_DECIMALS))


def as_written_sql(amount: str, currency: str) -> str:
    """As `as_written`, for a DECIMAL. The result is text."""
    cases = " ".join(
        f"WHEN {decimals_sql(currency)} <= {decimals} AND round({amount}, {decimals}) = {amount} "
        f"THEN {amount}::DECIMAL(38, {decimals})::VARCHAR"
        for decimals in (0, 2)
    )
    return f"CASE {cases} ELSE {amount}::DECIMAL(38, {STORED_DECIMALS})::VARCHAR END"
