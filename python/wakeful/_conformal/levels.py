"""Levels as exact fractions, so that no rounding moves an order statistic."""

import math
import warnings
from fractions import Fraction
from functools import lru_cache


@lru_cache(maxsize=256)
def exact(level: float) -> Fraction:
    """The fraction that was meant: 1/10 for 0.1 and for 1 - 0.9, and 1/3 for 1 / 3."""
    simple = Fraction(level).limit_denominator(10**7)
    if abs(simple - Fraction(level)) <= 2**-52:
        return simple
    return Fraction(repr(level)).limit_denominator(10**18)


def warn_of_too_few(
    tail: Fraction,
    have: int,
    where: str = "",
    stacklevel: int = 3,
    purpose: str = "for a finite end",
) -> None:
    """For a set that takes in everything, because it may leave out no more than `tail`."""
    if tail:
        warnings.warn(
            f"at this level {math.ceil(1 / tail) - 1:,} examples are needed {purpose}, and "
            f"there are {have:,}{where}",
            stacklevel=stacklevel,
        )
