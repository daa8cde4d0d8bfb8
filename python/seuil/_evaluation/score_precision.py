"""Rounding two tables' scores to a common precision, since a file may have rounded either."""

from collections import Counter
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from seuil._typing import Array

# The number of scores from which a column's rounding is inferred.
_SAMPLE_SIZE = 24
# Rounding in float64 is reliable to this many digits, which still distinguish any two cases.
_MAX_DIGITS = 11


class _Rounding(NamedTuple):
    """The most decimals and the most significant digits that some scores have."""

    decimals: int
    digits: int
    #: Whether it is the decimals that were fixed, rather than the digits.
    is_fixed_point: bool


def round_to_common_precision(a: Array, b: Array) -> tuple[Array, Array]:
    """Both as the coarser one was rounded, so that a row and its copy are equal."""
    samples = [_sample_scores(a), _sample_scores(b)]
    with np.errstate(all="ignore"):
        if min(map(len, samples)) == _SAMPLE_SIZE:
            widths = [_find_narrowest_type(sample) for sample in samples]
            if widths.count(np.float16) == 1:
                a, b = (item.astype(np.float16).astype(np.float32) for item in (a, b))
            elif np.float16 not in widths and (rounding := _find_coarser_rounding(samples, widths)):
                return _apply_rounding(a, rounding), _apply_rounding(b, rounding)
            elif widths.count(np.float32) == 1:
                a, b = a.astype(np.float32), b.astype(np.float32)
        return (a, b) if a.dtype == b.dtype else (a.astype(np.float32), b.astype(np.float32))


def is_precise(scores: Array) -> Array:
    """Whether each score has more digits than half precision, or rounding to five, would leave."""
    with np.errstate(all="ignore"):
        wide = scores.astype(np.float64)
        fraction = np.frexp(wide)[0] * 2**11
        digits = wide / 10 ** (np.floor(np.log10(np.abs(wide))) - 4)
        is_rounded = np.abs(digits - np.rint(digits)) < 0.01
        return np.asarray((fraction != np.rint(fraction)) & ~is_rounded & (wide % 1 != 0))


def has_fine_scores(scores: Array) -> bool:
    """Whether the scores are so precise and varied that a copied one stands out."""
    sample = scores[:: len(scores) // 1000 + 1]
    return bool(2 * np.count_nonzero(is_precise(np.unique(sample))) > len(sample))


def _sample_scores(scores: Array) -> Array:
    """Integers, such as saturated probabilities, show nothing of the rounding."""
    sample = scores[:: len(scores) // (4 * _SAMPLE_SIZE) + 1]
    sample = sample[sample != np.rint(sample)]
    return np.asarray(sample[:: len(sample) // _SAMPLE_SIZE or 1][:_SAMPLE_SIZE])


def _find_narrowest_type(scores: Array) -> type[np.floating]:
    """The narrowest kind of float that holds them all."""
    kinds = (np.float16, np.float32)
    return next((kind for kind in kinds if (scores.astype(kind) == scores).all()), np.float64)


def _find_coarser_rounding(
    samples: list[Array], widths: list[type[np.floating]]
) -> _Rounding | None:
    """How one sample was rounded, if the other was not rounded as much."""
    max_digits = 6 if np.float32 in widths else 15
    roundings = [
        _infer_rounding(item.astype(kind), max_digits)
        for item, kind in zip(samples, widths, strict=True)
    ]
    rounded = [item for item in roundings if item is not None]
    if not rounded:
        return None
    coarse = min(rounded, key=lambda item: item.digits)
    is_shared = len(rounded) == 2 and max(item.digits for item in rounded) < coarse.digits + 2
    return None if is_shared or coarse.decimals < 2 else coarse


def _infer_rounding(scores: Array, max_digits: int) -> _Rounding | None:
    """None if a score has more than `max_digits` digits, which is as many as its width always
    keeps."""
    numbers = []
    for score in scores:
        numbers.append(Decimal(str(score)).as_tuple())
        if len(numbers[-1].digits) > max_digits:
            return None
    decimals = max(Counter(-int(number.exponent) for number in numbers).items())
    digits = max(Counter(len(number.digits) for number in numbers).items())
    return _Rounding(decimals[0], digits[0], decimals[1] >= digits[1])


def _apply_rounding(scores: Array, rounding: _Rounding) -> Array:
    wide = scores.astype(np.float64)
    scale: float | Array
    if rounding.is_fixed_point and rounding.decimals <= _MAX_DIGITS:
        scale = 10.0**rounding.decimals
    else:
        digits = min(rounding.digits, _MAX_DIGITS)
        scale = 10 ** (digits - 1 - np.floor(np.log10(np.abs(wide))))
    rounded = np.rint(wide * scale) / scale
    return np.where(np.isfinite(rounded), rounded, wide)
