"""Number formatting."""

import pytest
import seuil
from seuil._utils.formatting import format_estimate, format_percent


@pytest.mark.parametrize(
    ("numbers", "as_decimal", "as_percent"),
    [
        ((0.8, 0.3756, 0.96), "0.800 (0.376 to 0.960)", "80.0% (37.6% to 96.0%)"),
        ((1e-6, 5.4e-7, 1.84e-6), "1e-06 (5.4e-07 to 1.8e-06)", "0.0001% (0.00005% to 0.0002%)"),
        ((0.0012, 0.0011, 0.0014), "0.0012 (0.0011 to 0.0014)", "0.12% (0.11% to 0.14%)"),
        ((0.99998, 0.9997, 1.0), "0.99998 (0.9997 to 1.000)", "99.998% (99.97% to 100.0%)"),
    ],
)
def test_interval_format_keeps_significant_digits(numbers, as_decimal, as_percent):
    assert repr(seuil.Estimate(*numbers)) == as_decimal
    assert format_estimate(seuil.Estimate(*numbers), format_percent) == as_percent
