"""Converting a ratio of float costs to the simplest equivalent fraction."""

from seuil import _core

_MAX_TERM = 2**64 - 1


def find_simplest_ratio(a: float, b: float) -> tuple[int, int]:
    """The simplest fraction that `a / b` is within rounding of, so that 0.3 / 0.1 is 3 / 1."""
    (a_numerator, a_denominator), (b_numerator, b_denominator) = (
        a.as_integer_ratio(),
        b.as_integer_ratio(),
    )
    numerator, denominator = a_numerator * b_denominator, a_denominator * b_numerator
    for p, q in _list_convergents(numerator, denominator):
        if abs(p * denominator - q * numerator) << 50 <= q * numerator:
            return p, q
    return numerator, denominator


def make_kernel_ratio(numerator: int, denominator: int) -> _core.Ratio:
    """Returns the kernel's form of the ratio of a false negative's cost to a false positive's."""
    terms = numerator, denominator
    if max(terms) > _MAX_TERM:
        representable = [
            pair for pair in _list_convergents(*terms) if 0 < min(pair) <= max(pair) <= _MAX_TERM
        ]
        terms = (
            representable[-1]
            if representable
            else (_MAX_TERM, 1)
            if numerator > denominator
            else (1, _MAX_TERM)
        )
    larger = max(numerator, denominator)
    return _core.Ratio(*terms, numerator / larger, denominator / larger)


def _list_convergents(numerator: int, denominator: int) -> list[tuple[int, int]]:
    """Returns the convergents of the continued fraction of `numerator / denominator`."""
    convergents = [(0, 1), (1, 0)]
    while denominator:
        quotient, numerator, denominator = (
            numerator // denominator,
            denominator,
            numerator % denominator,
        )
        (p0, q0), (p1, q1) = convergents[-2:]
        convergents.append((quotient * p1 + p0, quotient * q1 + q0))
    return convergents[2:]
