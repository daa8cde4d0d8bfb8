"""A value with its confidence interval."""

import math
from dataclasses import InitVar, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from seuil._inputs.scalars import validate_proportion
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_decimal, format_estimate
from seuil._utils.records import Record


class HasMethodName(Record):
    """For a dataclass that takes `method` as an `InitVar`. It is no field, so that
    `dataclasses.astuple` gives only an estimate's numbers."""

    method: str = ""

    def __post_init__(self, method: str) -> None:
        vars(self)["method"] = method


@set_public_module
@dataclass(frozen=True, repr=False)
class Estimate(HasMethodName):
    """A value with its confidence interval.

    Attributes
    ----------
    value, low, high : float or ndarray
        Arrays of one shape where several figures were asked for at once. The bounds are NaN
        where the data say nothing about the figure, as for a sensitivity without positives.
    method : str
        The name of the interval's method, as the manual's statistics page lists it.

    Examples
    --------
    >>> import seuil
    >>> estimate = seuil.Confusion(tp=80, fn=40, fp=30, tn=90).interval("sensitivity")
    >>> estimate
    0.667 (0.578 to 0.745)
    >>> estimate.low < 0.7 < estimate.high, f"{estimate:.0%}", estimate.method
    (True, '67%', 'modified Wilson')
    """

    value: Any
    low: Any
    high: Any
    method: InitVar[str] = field(default="", kw_only=True)

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, format_spec: str) -> str:
        if format_spec and np.ndim(self.value):
            return np.array2string(self.value, formatter={"all": lambda x: format(x, format_spec)})
        return format(self.value, format_spec) if format_spec else repr(self)

    def __repr__(self) -> str:
        if np.ndim(self.value):
            return f"Estimate(value={self.value!r}, low={self.low!r}, high={self.high!r})"
        return format_estimate(self, format_decimal)


@set_public_module
@dataclass(frozen=True, repr=False)
class Difference(Estimate):
    """An `Estimate` of one figure minus another.

    Attributes
    ----------
    p_value : float
        Of the two-sided test that the difference is 0. It is below 0.05 when the 95% interval
        leaves out 0.

    Examples
    --------
    >>> import seuil
    >>> seuil.Difference(0.04, -0.01, 0.09, p_value=0.12).low > -0.05  # at most 5 points worse?
    True
    """

    p_value: float


def validate_confidence_level(confidence_level: float) -> float:
    return validate_proportion(confidence_level, "confidence_level", strict=True)


def get_tail_probability(confidence_level: float) -> float:
    """Returns the probability of non-coverage on each side."""
    return (1 - confidence_level) / 2


@lru_cache(maxsize=256)
def compute_critical_value(tail_probability: float, degrees_of_freedom: float = math.inf) -> float:
    """Returns the upper quantile of Student's t, or of the normal distribution by default."""
    from scipy import special

    value = (
        special.ndtri(tail_probability)
        if degrees_of_freedom == math.inf
        else special.stdtrit(degrees_of_freedom, tail_probability)
    )
    # With one degree of freedom and a tiny tail, the square would overflow.
    return min(abs(float(value)), 1e50)


def compute_critical_values(tail_probability: float, degrees_of_freedom: Any) -> Any:
    """`compute_critical_value` for a number or an array of `degrees_of_freedom`."""
    if not isinstance(degrees_of_freedom, np.ndarray):
        return compute_critical_value(tail_probability, degrees_of_freedom)
    from scipy import special

    return np.abs(special.stdtrit(degrees_of_freedom, tail_probability))


def compute_two_sided_p(z: float, degrees_of_freedom: float = math.inf) -> float:
    if degrees_of_freedom == math.inf:
        return math.erfc(abs(z) / math.sqrt(2))
    from scipy import special

    return 2 * float(special.stdtr(degrees_of_freedom, -abs(z)))
