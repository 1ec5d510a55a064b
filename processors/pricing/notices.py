"""Shows amounts that are easy to get wrong by a factor of ten or a hundred."""

from collections.abc import Iterator

from processors.policy.policy import Plan
from processors.pricing.currencies import EXPONENTS, USUAL_EXPONENT, format_amount
from processors.schema.territories import tariffs_by_setting


def currency_notices(plan: Plan) -> Iterator[str]:
    """A sentence for each tariff whose currency is not known to have two decimals."""
    for setting, tariff in tariffs_by_setting(plan.tariffs, plan.cities).items():
        currency = tariff.currency
        if (exponent := EXPONENTS.get(currency)) == USUAL_EXPONENT:
            continue
        reason = (
            f"ISO 4217 gives {currency} no minor unit today, so it is taken to have 2 decimals"
            if exponent is None
            else f"{currency} has {exponent or 'no'} decimals"
        )
        yield f"The base fare of {setting} is {format_amount(tariff.base_cents, currency)}: {reason}."
