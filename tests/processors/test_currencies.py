import pytest

from processors.pricing.currencies import format_amount


@pytest.mark.parametrize(
    ("cents", "currency", "text"),
    [
        (1324, "USD", "13.24 USD"),
        (1758, "JPY", "1,758 JPY"),
        (-250, "KWD", "-0.250 KWD"),
        (5000, "IQD", "5.000 IQD"),
        (5000, "RSD", "50.00 RSD"),
        (5000, "HRK", "50.00 HRK"),
        (5000, "XXX", "50.00 XXX"),
        (5000, "ABC", "50.00 ABC"),
        (10**10, None, "100,000,000.00"),
    ],
)
def test_an_amount_has_the_decimals_of_iso_4217_or_else_two(cents, currency, text):
    assert format_amount(cents, currency) == text
